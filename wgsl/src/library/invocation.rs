//! An invocation's place in its workgroup.

use super::Library;

pub(crate) const AXES: [&str; 3] = ["x", "y", "z"];

impl Library<'_> {
    pub(crate) fn local_id(&self, axis: usize) -> String {
        if self.workgroup_size[axis] == 1 {
            return "0u".into();
        }
        self.dialect.pick(format!("threadIdx.{}", AXES[axis]), format!("(u32)get_local_id({axis})"))
    }

    pub(crate) fn local_index(&self) -> String {
        let size = self.workgroup_size;
        let mut terms = vec![self.local_id(0)];
        for axis in [1, 2].into_iter().filter(|&axis| size[axis] > 1) {
            terms.push(format!(
                "{} * {}u",
                self.local_id(axis),
                size[..axis].iter().product::<u32>()
            ));
        }
        terms.join(" + ")
    }
}
