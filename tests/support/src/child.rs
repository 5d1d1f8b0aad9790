//! Running one test again in a process of its own, for what is global to a process: variables,
//! the working directory, which drivers load, fork and exit.

use std::ffi::OsStr;
use std::io::Write;
use std::process::{Command, Output};

const MARK: &str = "POLYDEV_TEST_CHILD";

/// Whether this process was started by [`Child`].
pub fn is_child() -> bool {
    std::env::var_os(MARK).is_some()
}

/// The current test, to be run again in a child process.
///
/// ```no_run
/// # use polydev_test_support::Child;
/// Child::new().env("POLYDEV_DEVICE", "host").run(|| {
///     assert_eq!(polydev::open_default().unwrap().info().backend, "host");
/// });
/// ```
#[derive(Debug)]
pub struct Child(Command);

impl Child {
    /// Must be called on the test's own thread, whose name is the test's.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        let thread = std::thread::current();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([thread.name().unwrap(), "--exact", "--nocapture"]).env(MARK, "1");
        Self(command)
    }

    /// Sets a variable in the child.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Sets the child's working directory.
    pub fn current_dir(mut self, folder: impl AsRef<std::path::Path>) -> Self {
        self.0.current_dir(folder);
        self
    }

    /// In the child, runs `body` and returns `None`. In the parent, runs the child, asserts that it
    /// passed, and returns its output.
    pub fn run(mut self, body: impl FnOnce()) -> Option<Output> {
        if is_child() {
            body();
            return None;
        }
        let output = self.0.output().unwrap();
        let (stdout, stderr) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        let ran = stdout.contains("running 1 test");
        assert!(
            output.status.success() && ran,
            "the child ended with {}\n{stdout}\n{stderr}",
            output.status
        );
        for line in stderr.lines().filter(|line| line.starts_with("SKIPPED")) {
            let _ = writeln!(std::io::stderr(), "{line}");
        }
        Some(output)
    }
}
