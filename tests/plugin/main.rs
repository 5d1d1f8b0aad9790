//! What the header promises a plugin holds for any safe caller. `strict.c` aborts where it does not.

#![cfg(all(feature = "plugin", target_os = "linux"))]

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use polydev::vendor::Device;
use polydev::{Config, Selection};
use polydev_test_support::{Child, is_child, skip};

/// Runs `test` in a process of its own, with a config that selects the plugin.
fn with_plugin(test: impl FnOnce(Config)) {
    let name = format!("lib{}.so", std::thread::current().name().unwrap());
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if !is_child() {
        let mut cc = Command::new("cc");
        cc.current_dir(env!("CARGO_MANIFEST_DIR")).arg("-Ibackends/plugin/include");
        match cc.args(["-shared", "-fPIC", "tests/plugin/strict.c", "-o"]).arg(&library).status() {
            Ok(status) => assert!(status.success()),
            Err(error) => return skip("a plugin", &format!("cc: {error}")),
        }
    }
    let mut config = Config::default().with_device("strict");
    config.plugins.push(library);
    Child::new().run(|| test(config));
}

fn open(selection: &Selection) -> Box<dyn Device> {
    selection.open_raw().unwrap()
}

fn finish(device: &dyn Device) {
    assert!(device.wait(None, &device.fence(None).unwrap(), Duration::MAX).unwrap());
}

#[test]
fn a_slot_gets_only_handles_of_its_kind_and_device() {
    with_plugin(|config| {
        let selection = config.select().unwrap();
        let (ours, theirs) = (open(&selection), open(&selection));
        let (memory, queue) = (ours.allocate(4).unwrap(), ours.create_queue().unwrap());
        let (fence, foreign) = (ours.fence(None).unwrap(), theirs.fence(None).unwrap());
        let stamp = ours.timestamp(None).unwrap();
        let refused = [
            ours.wait(None, &memory, Duration::ZERO).is_err(),
            ours.wait(None, &foreign, Duration::ZERO).is_err(),
            ours.wait(Some(&queue), &fence, Duration::ZERO).is_err(),
            ours.fence(Some(&memory)).is_err(),
            ours.queue_wait(Some(&queue), &stamp).is_err(),
            ours.export_memory(&fence).is_err(),
            ours.elapsed(&fence, &fence).is_err(),
            ours.elapsed(&stamp, &stamp).is_err(),
            ours.allocate(0).is_err(),
        ];
        assert_eq!(refused, [true; 9]);
        finish(&*ours);
        ours.elapsed(&stamp, &stamp).unwrap();
    });
}

#[test]
fn trim_is_called_only_while_the_queues_are_idle() {
    with_plugin(|config| {
        let device = open(&config.select().unwrap());
        device.timestamp(None).unwrap();
        device.trim();
        assert_eq!(device.free_bytes(), Some(0));
        finish(&*device);
        device.trim();
        assert_eq!(device.free_bytes(), Some(1));
        std::thread::scope(|scope| {
            let worker = scope.spawn(|| {
                (0..2000).for_each(|_| device.timestamp(None).map(|_| finish(&*device)).unwrap());
            });
            while !worker.is_finished() {
                device.trim();
            }
        });
    });
}

#[test]
fn a_plugin_has_only_its_handlers_for_faults_and_only_while_it_is_open() {
    // SAFETY: zeros are a valid action, and the call only reads the present one.
    let is_handled = |signal| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction != libc::SIG_DFL
    };
    let handled = || [libc::SIGUSR1, libc::SIGFPE].map(is_handled);
    with_plugin(|config| {
        config.survey().unwrap();
        assert_eq!(handled(), [false, false]);
        let context = config.open().unwrap();
        assert_eq!(handled(), [false, true]);
        drop(context);
        assert_eq!(handled(), [false, false]);
    });
}
