//! Device, pinned and registered memory.
//!
//! A device address lies in a range where Linux maps nothing, so the CPU faults on it, and it is
//! never given out twice. The bytes are in a mapping elsewhere, followed by a guard page.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::driver::Handle;
use crate::status::*;

const DEVICE_ADDRESSES: Range<usize> = 0x2000_0000_0000..0x5000_0000_0000;
const PAGE: usize = 4096;
/// What `cuMemAlloc` promises, and so all that it gives here.
const DEVICE_ALIGNMENT: usize = 256;
const POISON: u8 = 0xA5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Device,
    Pinned,
    Registered,
}

/// One allocation. Queued work shares it, which is how an early free is noticed.
pub(crate) struct Allocation {
    pub(crate) kind: Kind,
    pub(crate) context: Handle,
    pub(crate) address: usize,
    pub(crate) len: usize,
    /// Where the CPU finds the bytes.
    bytes: usize,
    _mapping: Option<Mapping>,
}

/// Bytes that queued work reads or writes. Pageable host memory has no block.
pub(crate) struct Span {
    pub(crate) bytes: usize,
    pub(crate) block: Option<Arc<Allocation>>,
}

#[derive(Default)]
pub(crate) struct Memory {
    blocks: BTreeMap<usize, Arc<Allocation>>,
    device_addresses_used: usize,
}

impl Memory {
    pub(crate) fn blocks(&self) -> impl Iterator<Item = &Allocation> {
        self.blocks.values().map(|block| &**block)
    }

    /// Makes poisoned device or pinned memory.
    pub(crate) fn allocate(&mut self, kind: Kind, context: Handle, len: usize) -> Outcome<usize> {
        require(len > 0, INVALID_VALUE, "the size is 0")?;
        let mapping = Mapping::new(len).ok_or(OUT_OF_MEMORY)?;
        let (mut address, mut bytes) = (mapping.start, mapping.start);
        if kind == Kind::Device {
            address = DEVICE_ADDRESSES.start + self.device_addresses_used + DEVICE_ALIGNMENT;
            if !DEVICE_ADDRESSES.contains(&(address + mapping.len)) {
                return Err(OUT_OF_MEMORY.into());
            }
            self.device_addresses_used += mapping.len;
            // Against the guard page, so that a kernel's overrun faults.
            bytes += len.next_multiple_of(PAGE) - len.next_multiple_of(DEVICE_ALIGNMENT);
        }
        let block = Allocation { kind, context, address, len, bytes, _mapping: Some(mapping) };
        self.blocks.insert(address, Arc::new(block));
        Ok(address)
    }

    pub(crate) fn register(&mut self, context: Handle, address: usize, len: usize) -> Outcome {
        require(address != 0 && len > 0, INVALID_VALUE, "the range is null or empty")?;
        require(!DEVICE_ADDRESSES.contains(&address), INVALID_VALUE, "this is device memory")?;
        if self.overlapping(address, len).is_some() {
            return Err(HOST_MEMORY_ALREADY_REGISTERED.into());
        }
        let kind = Kind::Registered;
        let block = Allocation { kind, context, address, len, bytes: address, _mapping: None };
        self.blocks.insert(address, Arc::new(block));
        Ok(())
    }

    /// Forgets the block that starts at `address`. Queued work may still share it.
    pub(crate) fn take(&mut self, kind: Kind, context: Handle, address: usize) -> Outcome {
        self.owned(kind, context, address)?;
        self.blocks.remove(&address);
        Ok(())
    }

    /// Frees a block that no queued work uses. A real driver may wait for that work, or may not.
    pub(crate) fn free(&mut self, kind: Kind, context: Handle, address: usize) -> Outcome {
        let idle = Arc::strong_count(self.owned(kind, context, address)?) == 1;
        require(idle, INVALID_VALUE, "queued work still uses this memory")?;
        self.take(kind, context, address)
    }

    fn owned(&self, kind: Kind, context: Handle, address: usize) -> Outcome<&Arc<Allocation>> {
        let code =
            if kind == Kind::Registered { HOST_MEMORY_NOT_REGISTERED } else { INVALID_VALUE };
        let block = self.blocks.get(&address);
        let block = block.ok_or_else(|| misuse(code, "no live allocation starts here"))?;
        if block.kind != kind {
            return Err(misuse(code, format!("the wrong free for {:?} memory", block.kind)));
        }
        require(block.context == context, INVALID_CONTEXT, "the memory is of another context")?;
        Ok(block)
    }

    pub(crate) fn free_all(&mut self, context: Handle) {
        self.blocks.retain(|_, block| block.context != context);
    }

    pub(crate) fn overlapping(&self, address: usize, len: usize) -> Option<&Arc<Allocation>> {
        let (_, block) = self.blocks.range(..address.saturating_add(len)).next_back()?;
        (address < block.address + block.len).then_some(block)
    }

    /// A range that lies within one block of any kind.
    pub(crate) fn span(&self, address: usize, len: usize) -> Outcome<Span> {
        let block = self.blocks.range(..=address).next_back().map(|(_, block)| block);
        let block = block
            .filter(|block| address.saturating_add(len) <= block.address + block.len)
            .ok_or_else(|| misuse(INVALID_VALUE, "the range is not within one live allocation"))?;
        Ok(Span { bytes: block.bytes + (address - block.address), block: Some(block.clone()) })
    }

    pub(crate) fn device_span(&self, context: Handle, address: usize, len: usize) -> Outcome<Span> {
        require(DEVICE_ADDRESSES.contains(&address), INVALID_VALUE, "not a device address")?;
        let span = self.span(address, len)?;
        let owned = span.block.as_ref().is_some_and(|block| block.context == context);
        require(owned, INVALID_VALUE, "the device memory is of another context")?;
        Ok(span)
    }

    /// A host range that is all pageable, or all within one page-locked block.
    pub(crate) fn host_span(&self, address: usize, len: usize) -> Outcome<Span> {
        let on_host = address != 0 && !DEVICE_ADDRESSES.contains(&address);
        require(on_host, INVALID_VALUE, "not a host address")?;
        match self.overlapping(address, len) {
            Some(_) => self.span(address, len),
            None => Ok(Span { bytes: address, block: None }),
        }
    }
}

/// Poisoned pages and a guard page. Once dropped, they all fault.
struct Mapping {
    start: usize,
    len: usize,
}

impl Mapping {
    fn new(bytes: usize) -> Option<Self> {
        let usable = bytes.checked_next_multiple_of(PAGE)?;
        let len = usable.checked_add(PAGE)?;
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and every later call stays within it.
        unsafe {
            let start = libc::mmap(std::ptr::null_mut(), len, access, flags, -1, 0);
            if start == libc::MAP_FAILED {
                return None;
            }
            libc::madvise(start, usable, libc::MADV_HUGEPAGE);
            libc::mprotect(start.byte_add(usable), PAGE, libc::PROT_NONE);
            start.cast::<u8>().write_bytes(POISON, usable);
            Some(Self { start: start as usize, len })
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no queued work shares it any more.
        unsafe { libc::munmap(self.start as *mut _, self.len) };
    }
}
