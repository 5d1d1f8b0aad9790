//! The handles and addresses that C holds.
//!
//! A handle is a serial number in the shape of a pointer, so a stale one is simply not found. The
//! one lock here is held only to look up or change an entry, never while an object is used or dropped.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_void};
use std::ops::Range;
use std::sync::{Arc, LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

use crate::status::{Failure, POLYDEV_ERROR_INVALID_HANDLE, Result, Status, call, required};

/// Handles and tokens lie where no process has memory, so neither equals a real address.
/// Frameworks keep addresses in signed integers, so both are below 2^63.
const FIRST_HANDLE: usize = 0x7080 << 48;
const TOKENS: Range<usize> = 0x4080 << 48..FIRST_HANDLE;

#[derive(Default)]
pub(crate) struct Registry {
    objects: BTreeMap<usize, Arc<dyn Any + Send + Sync>>,
    handles_given: usize,
    /// By their first address. They do not overlap.
    given_out: BTreeMap<usize, Addresses>,
    token_bytes_given: usize,
    pub(crate) strings: BTreeMap<String, CString>,
    pub(crate) log: Option<Sink>,
}

/// Where the log goes.
#[derive(Clone, Copy)]
pub(crate) struct Sink {
    pub(crate) callback: Option<unsafe extern "C" fn(*mut c_void, u32, *const c_char)>,
    pub(crate) user: usize,
}

/// One of a memory's two copies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Host,
    Device,
}

/// One copy of a memory, at addresses that were given out.
struct Addresses {
    end: usize,
    side: Side,
    memory: Weak<dyn Any + Send + Sync>,
}

static REGISTRY: LazyLock<RwLock<Registry>> = LazyLock::new(|| {
    #[cfg(unix)]
    hold_across_forks();
    RwLock::default()
});

pub(crate) fn read() -> RwLockReadGuard<'static, Registry> {
    REGISTRY.read().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn write() -> RwLockWriteGuard<'static, Registry> {
    REGISTRY.write().unwrap_or_else(PoisonError::into_inner)
}

/// A child would otherwise inherit the lock from a thread that it does not have.
#[cfg(unix)]
fn hold_across_forks() {
    use std::cell::Cell;
    use std::mem::ManuallyDrop;

    thread_local! {
        static HELD: Cell<Option<ManuallyDrop<RwLockWriteGuard<'static, Registry>>>> =
            const { Cell::new(None) };
    }
    extern "C" fn before() {
        HELD.set(Some(ManuallyDrop::new(write())));
    }
    extern "C" fn after() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }
    // SAFETY: the handlers do not unwind, and the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
}

/// Something that C holds by a handle.
pub(crate) trait Object: Any + Send + Sync {
    /// Its type's name in the header.
    const NAME: &str;
}

pub(crate) fn insert<T: Object>(object: Arc<T>) -> *mut T {
    let mut registry = write();
    registry.handles_given += 1;
    let handle = FIRST_HANDLE + registry.handles_given * 8;
    registry.objects.insert(handle, object);
    std::ptr::without_provenance_mut(handle)
}

#[inline]
pub(crate) fn get<T: Object>(handle: *const T) -> Result<Arc<T>> {
    let object = read().objects.get(&handle.addr()).cloned();
    object.and_then(|object| object.downcast().ok()).ok_or_else(|| not_found(handle))
}

#[inline]
pub(crate) fn optional<T: Object>(handle: *const T) -> Result<Option<Arc<T>>> {
    if handle.is_null() { Ok(None) } else { get(handle).map(Some) }
}

pub(crate) fn remove<T: Object>(handle: *const T) -> Result {
    let object = get(handle)?;
    let removed = write().objects.remove(&handle.addr());
    drop(object);
    removed.map(drop).ok_or_else(|| not_found(handle))
}

#[cold]
fn not_found<T: Object>(handle: *const T) -> Failure {
    let message = match handle.addr() {
        0 => format!("the {} is null", T::NAME),
        _ => format!("{handle:p} is not a live {}: it was released, or never was one", T::NAME),
    };
    Failure::new(POLYDEV_ERROR_INVALID_HANDLE, message)
}

/// The body of a function that makes an object. On an error the handle is null.
#[inline]
pub(crate) fn create<T: Object, U: Into<Arc<T>>>(
    out: Option<&mut *mut T>,
    make: impl FnOnce() -> Result<U>,
) -> Status {
    call(|| {
        let out = required(out, "out")?;
        *out = std::ptr::null_mut();
        *out = insert(make()?.into());
        Ok(())
    })
}

pub(crate) fn is_token(address: usize) -> bool {
    TOKENS.contains(&address)
}

impl Registry {
    /// Made-up addresses for `bytes` of `memory` on the device. None is given twice, and a gap
    /// follows, so that its end is nobody's start.
    pub(crate) fn new_token(&mut self, memory: &Arc<impl Object>, bytes: usize) -> Result<usize> {
        let token = TOKENS.start + self.token_bytes_given;
        let next = token.checked_add((bytes + 1).next_multiple_of(4096)).filter(|&it| is_token(it));
        let next = next.ok_or_else(|| Failure::unsupported("the device tokens are used up"))?;
        self.token_bytes_given = next - TOKENS.start;
        self.claim(token..token + bytes, memory, Side::Device, false);
        Ok(token)
    }

    fn last_overlap(&self, addresses: &Range<usize>) -> Option<(usize, &Addresses)> {
        let (&start, entry) = self.given_out.range(..addresses.end).next_back()?;
        (entry.end > addresses.start).then_some((start, entry))
    }

    /// Notes whose `addresses` are, and says whether it did. Memory that a caller has `lent` may be
    /// part of another's, which keeps it; memory that polydev has just allocated cannot be.
    pub(crate) fn claim(
        &mut self,
        addresses: Range<usize>,
        memory: &Arc<impl Object>,
        side: Side,
        lent: bool,
    ) -> bool {
        while let Some((start, _)) = self.last_overlap(&addresses) {
            if lent {
                return false;
            }
            self.given_out.remove(&start);
        }
        let entry = Addresses { end: addresses.end, side, memory: Arc::downgrade(memory) as _ };
        self.given_out.insert(addresses.start, entry);
        true
    }

    pub(crate) fn disclaim(&mut self, start: usize, memory: &impl Object) {
        if self
            .given_out
            .get(&start)
            .is_some_and(|it| std::ptr::addr_eq(it.memory.as_ptr(), memory))
        {
            self.given_out.remove(&start);
        }
    }
}

/// The memory that `address` is in, which of its copies, and the offset.
pub(crate) fn locate<T: Object>(address: usize) -> Option<(Arc<T>, Side, usize)> {
    let registry = read();
    let (start, entry) = registry.last_overlap(&(address..address.saturating_add(1)))?;
    let (memory, side) = (entry.memory.upgrade()?, entry.side);
    drop(registry);
    Some((memory.downcast().ok()?, side, address - start))
}
