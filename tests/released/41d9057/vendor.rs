//! A whole backend with only the four required methods. `docs/vendors.md` walks through it.
//!
//! The "hardware" is a card whose memory is reached one 32-bit word at a time.

use std::sync::Mutex;
use std::time::Duration;

use polydev::vendor::{
    Backend, Device, DeviceError, DeviceErrorKind, DeviceResult, Direction, Handle, Queue, Transfer,
};
use polydev::{DeviceInfo, DeviceKind, Kernel, SyncedMemory};

/// One allocation on the card. Dropping it frees it.
struct Words(Mutex<Vec<[u8; 4]>>);

struct Card;

impl Device for Card {
    fn describe(&self) -> DeviceInfo {
        let mut info = DeviceInfo::new("acme", "Acme A1", DeviceKind::Discrete);
        info.limits.copy_alignment = 4;
        info.limits.max_buffer_bytes = 8 << 20;
        info
    }

    fn allocate(&self, bytes: usize) -> DeviceResult<Handle> {
        let (mut words, count) = (Vec::new(), bytes.div_ceil(4));
        words
            .try_reserve_exact(count)
            .map_err(|error| DeviceError::new(DeviceErrorKind::OutOfMemory, error.to_string()))?;
        words.resize(count, [0xFF; 4]);
        Ok(Handle::new(Words(Mutex::new(words))))
    }

    unsafe fn transfer(&self, _: Queue<'_>, transfer: Transfer<'_>) -> DeviceResult<()> {
        let Transfer { direction, device, host, .. } = transfer;
        let mut words = (device.memory.get::<Words>()?.0.lock())
            .map_err(|_| DeviceError::new(DeviceErrorKind::Lost, "the card has crashed"))?;
        let (words, host) = (&mut words[device.offset / 4..][..device.bytes / 4], host.cast());
        // SAFETY: the caller keeps `device.bytes` at `host` valid, and `[u8; 4]` needs no alignment.
        unsafe {
            match direction {
                Direction::Upload => words.as_mut_ptr().copy_from(host.as_ptr(), words.len()),
                Direction::Download => words.as_ptr().copy_to(host.as_ptr(), words.len()),
            }
        }
        Ok(())
    }

    /// Each transfer has finished by the time it returns, so every fence has passed.
    fn wait(&self, _: Queue<'_>, _: &Handle, _: Duration) -> DeviceResult<bool> {
        Ok(true)
    }
}

/// Makes the card selectable as `acme`.
struct Acme;

impl Backend for Acme {
    fn name(&self) -> &str {
        "acme"
    }

    fn devices(&self) -> DeviceResult<Vec<DeviceInfo>> {
        Ok(vec![Card.describe()])
    }

    fn open(&self, index: usize) -> DeviceResult<Box<dyn Device>> {
        match index {
            0 => Ok(Box::new(Card)),
            _ => Err(DeviceError::new(DeviceErrorKind::InvalidArgument, "there is one card")),
        }
    }
}

fn main() -> polydev::Result<()> {
    polydev::register(Acme)?;
    let ctx = polydev::open("acme")?;
    let double = Kernel::new("double").host(|call| {
        call.write::<u8>(0)?.iter_mut().for_each(|x| *x *= 2);
        Ok(())
    });

    let mut x = SyncedMemory::<u8>::pinned(&ctx, 5)?;
    x.copy_from_slice(&[1, 2, 3, 4, 5])?;
    x.device_mut()?;
    ctx.launch(&double).read_write(x.slice_mut(1..4)?).run(3)?;
    assert_eq!(x.to_vec()?, [1, 4, 6, 8, 5]);

    ctx.degradations().iter().for_each(|degradation| println!("{degradation}"));
    Ok(())
}

#[test]
fn the_card_passes_the_kit() {
    polydev_conformance::Kit::new(|| Acme.open(0)).run().assert_passed();
}

#[test]
fn the_program_runs() {
    main().unwrap();
}
