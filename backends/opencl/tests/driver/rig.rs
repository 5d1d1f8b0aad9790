//! Blocking shorthands over a `Device`.

use std::io::Write;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::time::Duration;

use polydev_core::Language;
use polydev_core::vendor::*;
use polydev_opencl::OpenCl;

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Rig(Box<dyn Device>);

impl Deref for Rig {
    type Target = dyn Device;

    fn deref(&self) -> &dyn Device {
        &*self.0
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// Says that the running test is skipped, past the harness's capture of output. Where every test
/// is required, only the second run of them, under Oclgrind, may skip one.
pub(crate) fn skip(reason: impl std::fmt::Display) {
    assert!(!is_set("POLYDEV_TEST_REQUIRE") || is_set("POLYDEV_TEST_OCLGRIND"), "{reason}");
    let test = std::thread::current();
    let _ = writeln!(std::io::stderr(), "SKIPPED: {}: {reason}", test.name().unwrap_or("a test"));
}

pub(crate) fn region(memory: &Handle, range: Range<usize>) -> Region<'_> {
    Region { memory, offset: range.start, bytes: range.len() }
}

impl Rig {
    pub(crate) fn open() -> Option<Self> {
        if let Err(reason) = OpenCl.devices() {
            assert!(!is_set("POLYDEV_TEST_REQUIRE"), "OpenCL is required: {reason}");
            skip(reason);
            return None;
        }
        Some(Self(OpenCl.open(0).unwrap()))
    }

    pub(crate) fn is_pocl(&self) -> bool {
        self.describe().driver.starts_with("Portable Computing Language")
    }

    pub(crate) fn alignment(&self) -> usize {
        self.describe().limits.binding_alignment
    }

    pub(crate) fn finish(&self, queue: Queue<'_>) {
        assert!(self.wait(queue, &self.fence(queue).unwrap(), PATIENCE).unwrap());
    }

    pub(crate) fn holding(&self, bytes: &[u8]) -> Handle {
        let memory = self.allocate(bytes.len()).unwrap();
        self.move_bytes(
            Direction::Upload,
            region(&memory, 0..bytes.len()),
            NonNull::from(bytes).cast(),
        );
        memory
    }

    pub(crate) fn read(&self, memory: &Handle, range: Range<usize>) -> Vec<u8> {
        let mut bytes = vec![0; range.len()];
        self.move_bytes(
            Direction::Download,
            region(memory, range),
            NonNull::from(&mut *bytes).cast(),
        );
        bytes
    }

    pub(crate) fn move_bytes(&self, direction: Direction, device: Region<'_>, host: NonNull<u8>) {
        unsafe { self.transfer(None, Transfer::new(direction, device, host, PATIENCE)) }.unwrap();
        self.finish(None);
    }

    pub(crate) fn kernel(&self, text: &str) -> DeviceResult<Handle> {
        self.compile(&Code::new(&Language::OPENCL_C, text, "k"))
    }

    pub(crate) fn run(&self, kernel: &Handle, args: &[Arg<'_>], count: usize) -> DeviceResult<()> {
        let launch = Launch::new(Program::Compiled(kernel), args, [count, 1, 1], None);
        unsafe { self.launch(None, &launch) }
    }
}
