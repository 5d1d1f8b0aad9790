//! A `cl_context`, and what everything made in it shares.

use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use cl3::command_queue::{create_command_queue, flush, release_command_queue};
use cl3::context::{CL_CONTEXT_PLATFORM, create_context, release_context, retain_context};
use cl3::types::{cl_command_queue, cl_command_queue_properties, cl_context, cl_event, cl_int};
use polydev_core::DeviceKind;
use polydev_core::vendor::signals::{self, Needs};
use polydev_core::vendor::{DeviceError, DeviceErrorKind, DeviceResult, Handle};

use crate::backend::NAME;
use crate::error::{Call, invalid};
use crate::event::Event;
use crate::object::Object;
use crate::probe::Probed;
use crate::unconfirmed::Unconfirmed;

pub(crate) struct Context {
    pub(crate) device: Probed,
    pub(crate) unconfirmed: Unconfirmed,
    /// Runs the commands of allocating and freeing, which must not wait behind a user's work.
    chores: Object,
    object: Object,
    _handlers: Option<Handle>,
}

impl Context {
    pub(crate) fn create(device: Probed) -> DeviceResult<Arc<Self>> {
        let properties = [CL_CONTEXT_PLATFORM, device.platform() as isize, 0];
        let create = || create_context(&[device.id()], properties.as_ptr(), None, null_mut());
        let raw = signals::contain(NAME, create);
        // SAFETY: the context is new.
        Self::new(device, unsafe { Object::own(raw.call("clCreateContext")?, release_context) })
    }

    /// # Safety
    /// `raw` is a live context that holds `device`.
    pub(crate) unsafe fn adopt(device: Probed, raw: cl_context) -> DeviceResult<Arc<Self>> {
        // SAFETY: the caller vouches for the context.
        let object = unsafe { Object::share(raw, retain_context, release_context) };
        Self::new(device, object.call("clRetainContext")?)
    }

    fn new(device: Probed, object: Object) -> DeviceResult<Arc<Self>> {
        let chores = create_queue(&object, &device, 0)?;
        // PoCL runs a kernel's integer division as the CPU's own, and steps over the trap.
        let traps = device.info.kind == DeviceKind::Software
            && device.info.driver.starts_with("Portable Computing Language");
        // SAFETY: the OpenCL library is never unloaded.
        let _handlers = traps.then(|| unsafe { signals::lend(NAME, Needs::Division) });
        Ok(Arc::new(Self {
            device,
            unconfirmed: Unconfirmed::default(),
            chores,
            object,
            _handlers,
        }))
    }

    pub(crate) fn raw(&self) -> cl_context {
        self.object.raw()
    }

    /// Tells it from every other `cl_context` that is alive.
    pub(crate) fn id(&self) -> usize {
        self.raw().addr()
    }

    /// Refuses an object whose context has another [`id`](Self::id). It may be another driver's,
    /// which this one would take for its own.
    pub(crate) fn owns(&self, context: usize, what: &str) -> DeviceResult<()> {
        if context == self.id() {
            return Ok(());
        }
        Err(invalid(format!("the {what} belongs to another OpenCL context")))
    }

    pub(crate) fn create_queue(
        &self,
        properties: cl_command_queue_properties,
    ) -> DeviceResult<Object> {
        create_queue(&self.object, &self.device, properties)
    }

    /// Runs the command that `enqueue` puts on the given queue, and waits for it.
    pub(crate) fn chore(
        &self,
        name: &str,
        patience: Duration,
        enqueue: impl FnOnce(cl_command_queue) -> Result<cl_event, cl_int>,
    ) -> DeviceResult<()> {
        // SAFETY: the event is new.
        let event = unsafe { Event::own(enqueue(self.chores.raw()).allocation(name)?) };
        flush(self.chores.raw()).allocation("clFlush")?;
        if event.wait(patience, Duration::ZERO).allocation(name)? {
            return Ok(());
        }
        let message = format!("{name} did not finish within {patience:?}");
        Err(DeviceError::new(DeviceErrorKind::Other, message))
    }
}

fn create_queue(
    context: &Object,
    device: &Probed,
    properties: cl_command_queue_properties,
) -> DeviceResult<Object> {
    // SAFETY: the context holds the device, and the queue is new.
    #[allow(deprecated, reason = "its successor needs OpenCL 2.0")]
    unsafe {
        let raw = create_command_queue(context.raw(), device.id(), properties);
        Ok(Object::own(raw.call("clCreateCommandQueue")?, release_command_queue))
    }
}
