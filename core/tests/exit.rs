//! What the end of the program does to an open context, on any system.

use std::process::Command;

use polydev::{Config, DeviceBuffer};

const AS_CHILD: &str = "child";

struct Print;

impl log::Log for Print {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        eprintln!("{}", record.args());
    }

    fn flush(&self) {}
}

/// This has no test harness, since on Windows only a return from `main` runs exit handlers.
fn main() {
    if std::env::args().any(|arg| arg == AS_CHILD) {
        log::set_logger(&Print).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
        let mut config = Config::default().with_device("host");
        config.set("pool", "debug").unwrap();
        return std::mem::forget(DeviceBuffer::new(&config.open().unwrap(), 100).unwrap());
    }
    let output = Command::new(std::env::current_exe().unwrap()).arg(AS_CHILD).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("host:0: at exit,"), "{output:?}");
    println!("test an_open_context_is_settled_at_exit ... ok");
}
