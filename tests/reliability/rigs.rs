//! The devices that these tests run on.

use std::sync::Arc;

use polydev::vendor::Device;
use polydev::{Capability, Config, Context, MemoryLimit, Options, PoolMode, Selection};
use polydev_conformance::Faults;
use polydev_mock::Mock;

use crate::workload::{Driver, FAILING};

/// A device with the options to open it with.
#[derive(Clone)]
pub(crate) struct Rig {
    pub(crate) name: String,
    pub(crate) options: Options,
    device: Arc<dyn Fn() -> Arc<dyn Device> + Send + Sync>,
}

impl Rig {
    fn mock(name: &str, mock: fn() -> Mock) -> Self {
        // Small buffers keep the pool's segments small, and so a fresh context cheap.
        let device = Arc::new(move || -> Arc<dyn Device> {
            let mut mock = mock();
            mock.info.limits.max_buffer_bytes = 128 << 10;
            Arc::new(mock)
        });
        Self { name: format!("the {name} mock"), options: Options::default(), device }
    }

    /// All its contexts share one open device, which a test that loses many would otherwise leak.
    pub(crate) fn backend(name: &str) -> Option<Self> {
        let shared: Arc<dyn Device> = select(name)?.open_raw().unwrap().into();
        let device = Arc::new(move || shared.clone());
        Some(Self { name: name.into(), options: Options::default(), device })
    }

    pub(crate) fn pool(mut self, mode: PoolMode) -> Self {
        (self.name, self.options.pool) = (format!("{}, pool {mode}", self.name), mode);
        self
    }

    fn comparing(mut self) -> Self {
        self.name += ", comparing kernels";
        self.options.autocompare = vec!["*".into()];
        self
    }

    pub(crate) fn spilling(mut self, limit: usize) -> Self {
        self.name += ", spilling";
        (self.options.spill, self.options.memory_limit) = (true, Some(MemoryLimit::Bytes(limit)));
        self
    }

    pub(crate) fn open(&self, faults: &Faults) -> Context {
        self.open_with_driver(faults).0
    }

    /// Also gives the device under the context, for the workload's own driver calls.
    pub(crate) fn open_with_driver(&self, faults: &Faults) -> (Context, Driver) {
        let (device, mut options) = ((self.device)(), self.options.clone());
        options.force_fallback.push(FAILING.into());
        (Context::new(faults.wrap(device.clone()), &options).unwrap(), Driver(device))
    }
}

/// The first device of a backend, unless it is skipped.
pub(crate) fn select(backend: &str) -> Option<Selection> {
    polydev_test_support::open(backend, &[])?;
    Some(Config::default().with_device(backend).select().unwrap())
}

pub(crate) fn discrete() -> Rig {
    Rig::mock("discrete", Mock::discrete)
}

/// Between them, these take every path through the core.
pub(crate) fn mocks() -> Vec<Rig> {
    use Capability::*;

    vec![
        discrete(),
        discrete().pool(PoolMode::Off),
        Rig::mock("word-aligned", || Mock::discrete().aligned(4, 256).without(&[PinnedMemory])),
        Rig::mock("8-aligned", || Mock::discrete().aligned(8, 1)),
        Rig::mock("8-aligned", || Mock::discrete().aligned(8, 16)).pool(PoolMode::Debug),
        Rig::mock("synchronous", || Mock::discrete().without(&[AsyncCopy, DeviceCopy, DeviceFill])),
        Rig::mock("unified", Mock::unified),
        Rig::mock("unified, word-aligned", || Mock::unified().aligned(4, 4)),
        discrete().comparing(),
        Rig::mock("bare", || Mock::discrete().aligned(4, 4).without(Capability::ALL)),
    ]
}

/// Runs `test` on a fresh context of every mock and every backend.
pub(crate) fn everywhere(mut test: impl FnMut(&Context)) {
    for rig in mocks() {
        println!("on {}", rig.name);
        test(&rig.open(&Faults::new()));
    }
    polydev_test_support::for_each_backend(&[], test);
}
