//! Data that is held once: what each way of loading it holds and moves.

use std::fs::File;
use std::io::{Read, Seek, Write};

use polydev::{Capability, Context, DeviceKind, Head, Options, Result, SyncedMemory};
use polydev_conformance::{Fault, Faults};
use polydev_mock::Mock;
use polydev_test_support::for_each_backend;

use crate::kernels::add;

/// More than all staging, and no whole number of its chunks.
const LEN: usize = 6_500_001;
const BYTES: u64 = 4 * LEN as u64;
/// The core's ring, and wgpu's for uploads.
const MOST_STAGING: u64 = (9 + 14) << 20;

fn values() -> Vec<u32> {
    (0..LEN as u32).collect()
}

fn held(ctx: &Context) -> u64 {
    let stats = ctx.stats();
    stats.live_bytes + stats.host_bytes
}

fn is_unified(ctx: &Context) -> bool {
    ctx.capabilities().has(Capability::UnifiedMemory)
}

fn file_of(lead: usize, values: &[u32]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&[&vec![0xAA; lead], bytemuck::cast_slice(values)].concat()).unwrap();
    file
}

fn load(ctx: &Context, file: &File, offset: u64, len: usize) -> Result<SyncedMemory<u32>> {
    // SAFETY: the file is this test's own.
    unsafe { SyncedMemory::from_file(ctx, file, offset, len) }
}

#[test]
fn memory_that_is_filled_on_the_device_has_no_host_copy_until_it_is_read() {
    let values = values();
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::on_device(ctx, &values).unwrap();
        x.slice_mut(5..7).unwrap().upload(&[0, 0]).unwrap();
        x.slice_mut(5..7).unwrap().upload(&values[5..7]).unwrap();
        assert!(ctx.stats().staging_bytes <= MOST_STAGING);
        let mut read = vec![0; LEN];
        x.slice(..).unwrap().copy_to_slice(&mut read).unwrap();
        assert!(read == values);
        assert_eq!((held(ctx), x.has_host_copy()), (BYTES, false));
        assert!(x.host().unwrap()[..] == values);
        assert_eq!(held(ctx), if is_unified(ctx) { BYTES } else { 2 * BYTES });
    });
}

#[test]
fn an_upload_outdates_the_host_copy() {
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::from_slice(ctx, b"abcdefg").unwrap();
        x.slice_mut(1..6).unwrap().upload(b"12345").unwrap();
        assert_eq!(&x.host().unwrap()[..], b"a12345g");
        assert!(x.slice_mut(..).unwrap().upload(b"short").is_err());
    });
}

#[test]
fn a_dropped_host_copy_is_uploaded_first_and_downloaded_later() {
    let values = values();
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::from_slice(ctx, &values).unwrap();
        x.drop_host_copy().unwrap();
        x.drop_host_copy().unwrap();
        let stats = ctx.stats();
        assert_eq!(held(ctx), BYTES);
        assert!(stats.pinned_bytes - stats.staging_bytes.min(stats.pinned_bytes) <= 4 << 20);
        assert!(x.host().unwrap()[..] == values);
        let moved = if is_unified(ctx) { 0 } else { BYTES };
        assert_eq!((ctx.stats().bytes_uploaded, ctx.stats().bytes_downloaded), (moved, moved));
    });
}

#[test]
fn a_host_copy_that_cannot_be_uploaded_is_kept() {
    for spared in 0.. {
        let faults = Faults::new();
        let device: Box<dyn polydev::vendor::Device> = Box::new(Mock::discrete());
        let ctx = Context::new(faults.wrap(device), &Options::default()).unwrap();
        let mut x = SyncedMemory::from_slice(&ctx, &[1u32, 2, 3]).unwrap();
        faults.inject_from(spared, Fault::Lost);
        if x.drop_host_copy().is_ok() {
            return assert!(spared > 1 && x.head() == Head::Device);
        }
        assert_eq!(x.to_vec().unwrap(), [1, 2, 3], "after {spared} calls");
    }
}

#[test]
fn a_vector_ends_as_the_one_copy_unless_its_address_is_out() {
    let values = values();
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::from_vec(ctx, values.clone()).unwrap();
        ctx.launch(&add()).read_write(&mut x).scalar(0u32).run(1).unwrap();
        assert_eq!(held(ctx), if is_unified(ctx) { BYTES } else { 2 * BYTES });
        assert!(x.host().unwrap()[..] == values);
        drop(x);

        let mut x = SyncedMemory::from_vec(ctx, values.clone()).unwrap();
        let guard = x.host().unwrap();
        x.device().unwrap();
        assert!(guard[..] == values && x.host().unwrap().as_ptr() == guard.as_ptr());
        assert_eq!(held(ctx), 2 * BYTES);
        x.drop_host_copy().unwrap();
        assert!(held(ctx) == BYTES && x.to_vec().unwrap() == values);
    });
}

#[test]
fn a_file_is_mapped_where_the_device_can_and_streamed_elsewhere() {
    let values = values();
    for lead in [0, 4096 + 1024, 3] {
        let mut file = file_of(lead, &values);
        for_each_backend(&[("on_unsupported", "deny")], |ctx| {
            let mut x = load(ctx, &file, lead as u64, LEN).unwrap();
            let can_map = is_unified(ctx) && ctx.info().kind != DeviceKind::Integrated;
            let copied = if can_map && lead != 3 { 0 } else { BYTES };
            assert_eq!((held(ctx), ctx.stats().bytes_uploaded), (copied, copied));
            assert!(ctx.stats().staging_bytes <= MOST_STAGING);
            let noted = ctx.degradations().iter().any(|it| it.capability == "file-mapping");
            assert_eq!(noted, is_unified(ctx) && lead == 3);

            ctx.launch(&add()).read_write(&mut x).scalar(1u32).run(LEN).unwrap();
            assert!(x.host().unwrap().iter().copied().eq(1..=LEN as u32));
        });
        let mut after = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut after)).unwrap();
        assert!(after[lead..] == *bytemuck::cast_slice::<u32, u8>(&values));
    }
}

#[test]
fn a_range_beyond_its_file_is_refused() {
    let file = file_of(0, &[1, 2]);
    for_each_backend(&[], |ctx| {
        for (offset, len) in [(4, 2), (9, 0), (u64::MAX, 1)] {
            let error = load(ctx, &file, offset, len).unwrap_err().to_string();
            assert!(error.contains("beyond the end of a file of 8"), "{error}");
        }
        assert!(load(ctx, &file, 8, 0).unwrap().is_empty());
    });
}
