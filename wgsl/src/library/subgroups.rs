//! Subgroup operations, made of CUDA's shuffles and votes or of OpenCL's extensions.
//!
//! The whole subgroup must make each call. An invocation that should have no say is told so.

use naga::{BuiltIn, CollectiveOperation, Scalar, SubgroupOperation};

use super::{Library, Numeric, Section, Value};
use crate::Dialect;
use crate::internals::{Combine, neutral};
use crate::syntax::operand;

pub(super) const WARP: u32 = 32;

const OPENCL_EXTENSIONS: &str = "#ifdef cl_intel_subgroups
#pragma OPENCL EXTENSION cl_intel_subgroups : enable
#define SUBGROUP_SHUFFLE intel_sub_group_shuffle
#else
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define SUBGROUP_SHUFFLE sub_group_shuffle
#endif";

impl Library<'_> {
    /// Chooses between the code for a warp and for OpenCL's subgroups.
    fn in_subgroup(&mut self, cuda: String, opencl: &str) -> String {
        if self.dialect == Dialect::OpenClC {
            self.define(Section::Pragmas, "subgroups".into(), |_, _| OPENCL_EXTENSIONS.into());
        }
        self.dialect.pick(cuda, opencl.into())
    }

    fn invocations(&self) -> u32 {
        self.workgroup_size.into_iter().fold(1, u32::saturating_mul)
    }

    /// The value of `input`, if it describes subgroups.
    pub(crate) fn subgroup_input(&mut self, input: BuiltIn) -> Option<String> {
        Some(match (input, self.subgroup_size) {
            (BuiltIn::SubgroupSize, _) => self.size(),
            (BuiltIn::SubgroupInvocationId, _) => self.lane(),
            (BuiltIn::SubgroupId, _) => self.subgroup_id(),
            (BuiltIn::NumSubgroups, Some(size)) => {
                format!("{}u", self.invocations().div_ceil(size))
            }
            (BuiltIn::NumSubgroups, None) => {
                self.in_subgroup(String::new(), "get_num_sub_groups()")
            }
            _ => return None,
        })
    }

    fn subgroup_id(&mut self) -> String {
        self.in_subgroup(
            format!("{} / {WARP}u", operand(&self.local_index())),
            "get_sub_group_id()",
        )
    }

    pub(crate) fn lane(&mut self) -> String {
        let cuda = format!("({} % {WARP}u)", operand(&self.local_index()));
        self.in_subgroup(cuda, "get_sub_group_local_id()")
    }

    fn size(&mut self) -> String {
        let asked = self.in_subgroup(String::new(), "get_max_sub_group_size()");
        self.subgroup_size.map_or(asked, |size| format!("{size}u"))
    }

    /// What `of_width` makes of the number of invocations in this subgroup, where they have `size`.
    fn by_width(&mut self, size: u32, of_width: impl Fn(u32) -> u32) -> String {
        let (full, whole) = (self.invocations() / size, of_width(size));
        match self.invocations() % size {
            0 => format!("{whole}u"),
            rest => format!("({} < {full}u ? {whole}u : {}u)", self.subgroup_id(), of_width(rest)),
        }
    }

    fn width(&mut self) -> String {
        match self.subgroup_size {
            Some(size) => self.by_width(size, |width| width),
            None => self.in_subgroup(String::new(), "get_sub_group_size()"),
        }
    }

    fn warp_mask(&mut self) -> String {
        self.by_width(WARP, |width| u32::MAX >> (WARP - width))
    }

    /// PoCL's own reductions take every subgroup to be full.
    fn has_reductions(&self) -> bool {
        let is_full = self.subgroup_size.is_none_or(|size| self.invocations().is_multiple_of(size));
        self.dialect == Dialect::OpenClC && is_full
    }

    /// `op` of the `u32` `code` in every lane.
    fn reduce(&mut self, op: SubgroupOperation, code: String) -> String {
        self.collective(op, CollectiveOperation::Reduce, &Value::new(code, Scalar::U32), None).code
    }

    /// A `vec4u` with a bit for each invocation in which `vote` holds.
    pub(crate) fn ballot(&mut self, vote: &str) -> String {
        let ty = Numeric::vector(Scalar::U32, 4);
        let result = self.numeric(ty);
        let name = self.function("subgroup_ballot".into(), &result, |library| {
            let (lane, most) = (library.lane(), library.subgroup_size.unwrap_or(128));
            let word = |word: u32| match library.dialect {
                _ if 32 * word >= most => "0u".to_owned(),
                Dialect::CudaC => format!("__ballot_sync({}, vote)", library.warp_mask()),
                Dialect::OpenClC => {
                    let bit =
                        format!("vote && {lane} / 32u == {word}u ? 1u << ({lane} % 32u) : 0u");
                    library.reduce(SubgroupOperation::Add, bit)
                }
            };
            let words = [0, 1, 2, 3].map(word).map(|code| Value::new(code, Scalar::U32));
            ("bool vote".into(), format!("return {};", library.assemble(ty, &words).code))
        });
        format!("{name}({vote})")
    }

    /// The first lane in which `vote` holds.
    pub(crate) fn first_lane(&mut self, vote: &str) -> String {
        if self.dialect == Dialect::CudaC {
            return format!("(u32)__ffs(__ballot_sync({}, {vote})) - 1u", self.warp_mask());
        }
        let candidate = format!("{vote} ? {} : ~0u", self.lane());
        self.reduce(SubgroupOperation::Min, candidate)
    }

    /// The scalar `value` of lane `source`. If there is no such lane, it is the caller's own.
    pub(crate) fn shuffle(&mut self, value: &Value, source: &str) -> Value {
        let ty = self.numeric(value.ty);
        let name = self.function(format!("subgroup_shuffle_{ty}"), &ty, |library| {
            let (width, lane) = (library.width(), library.lane());
            let cuda = format!("__shfl_sync({}, ", library.warp_mask());
            let call = library.in_subgroup(cuda, "SUBGROUP_SHUFFLE(");
            let word = if value.ty.scalar.width < 4 { "(u32)a" } else { "a" };
            (
                format!("{ty} a, u32 source"),
                format!("return ({ty}){call}{word}, source < {width} ? source : {lane});"),
            )
        });
        Value::new(format!("{name}({}, {source})", value.code), value.ty)
    }

    /// A reduction or a scan of the scalar `value`, among the invocations for which `awake` holds.
    pub(crate) fn collective(
        &mut self,
        op: SubgroupOperation,
        kind: CollectiveOperation,
        value: &Value,
        awake: Option<&str>,
    ) -> Value {
        let scalar = value.ty.scalar;
        if scalar == Scalar::F16 {
            let wide = self.convert(value, Scalar::F32);
            let wide = self.collective(op, kind, &wide, awake);
            return self.convert(&wide, scalar);
        }
        let (ty, among) = (self.numeric(scalar), if awake.is_some() { "_awake" } else { "" });
        let name = format!("subgroup_{kind:?}_{op:?}_{ty}{among}").to_lowercase();
        let name = self.function(name, &ty, |library| {
            let mut lines = Vec::new();
            if awake.is_some() {
                let other = match neutral(op, scalar) {
                    Some(literal) => library.literal(literal),
                    None => {
                        let first = library.first_lane("awake");
                        library.shuffle(&Value::new("a", scalar), &first).code
                    }
                };
                lines.push(format!("const {ty} neutral = {other};\nif (!awake) a = neutral;"));
            }
            lines.push(library.combine_all(op, kind, scalar));
            (
                format!("{ty} a{}", if awake.is_some() { ", bool awake" } else { "" }),
                lines.join("\n"),
            )
        });
        let arguments: Vec<_> = [value.code.as_str()].into_iter().chain(awake).collect();
        Value::new(format!("{name}({})", arguments.join(", ")), scalar)
    }

    /// The statements that combine every lane's `a`.
    fn combine_all(
        &mut self,
        op: SubgroupOperation,
        kind: CollectiveOperation,
        scalar: Scalar,
    ) -> String {
        use CollectiveOperation::{ExclusiveScan, InclusiveScan, Reduce};
        use SubgroupOperation::{Add, Max, Min};

        let (ty, lane, size) = (self.numeric(scalar), self.lane(), self.size());
        if self.has_reductions() && matches!(op, Add | Min | Max) {
            let kind = match kind {
                Reduce => "reduce",
                InclusiveScan => "scan_inclusive",
                ExclusiveScan => "scan_exclusive",
            };
            return format!("return sub_group_{kind}_{op:?}(a);").to_lowercase();
        }
        let [own, before] = ["a", "before"].map(|name| Value::new(name, scalar));
        let combined = match Combine::of(op) {
            Combine::Operator(op) => self.apply(op, &[&before, &own]).code,
            Combine::Function(function) => self.apply(function, &[&before, &own]).code,
        };
        let earlier = self.shuffle(&own, &format!("{lane} - distance")).code;
        let end = match (kind, neutral(op, scalar)) {
            (ExclusiveScan, Some(first)) => {
                let (previous, first) =
                    (self.shuffle(&own, &format!("{lane} - 1u")).code, self.literal(first));
                format!("a = {previous};\nreturn {lane} == 0 ? {first} : a;")
            }
            (Reduce, _) => {
                let last = match self.subgroup_size {
                    Some(_) => format!("{} - 1u", self.width()),
                    // rusticl says that the last subgroup is full, even where it is not.
                    None => format!("sub_group_reduce_max({lane})"),
                };
                format!("return {};", self.shuffle(&own, &last).code)
            }
            _ => "return a;".into(),
        };
        format!(
            "#pragma unroll\nfor (u32 distance = 1; distance < {size}; distance *= 2) {{\n\
             const {ty} before = {earlier};\nif ({lane} >= distance) a = {combined};\n}}\n{end}"
        )
    }
}
