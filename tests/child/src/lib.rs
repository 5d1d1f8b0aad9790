//! Running a part of a test in a process of its own, for what is global to a process: variables, the
//! working directory, the state of drivers, fork and exit.

use std::cell::Cell;
use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// Tells a child which of its test's bodies to run.
const BODY: &str = "POLYDEV_TEST_CHILD";
const STARTED: &str = "<body started>";
/// Unless a test sets another limit, a child that takes longer has hung.
const PATIENCE: Duration = Duration::from_secs(600);

/// Whether this process was started by [`Child`].
pub fn is_child() -> bool {
    std::env::var_os(BODY).is_some()
}

/// The current test, to be run again in a child process as far as one body, where that process exits.
#[derive(Debug)]
#[must_use]
pub struct Child(Command, Duration);

impl Child {
    /// Must be called on the test's own thread, whose name is the test's.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        let thread = thread::current();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([thread.name().unwrap(), "--exact", "--nocapture", "--include-ignored"]);
        Self(command, PATIENCE)
    }

    /// Sets the time after which the child has hung, and is killed.
    pub fn patience(self, patience: Duration) -> Self {
        Self(self.0, patience)
    }

    /// Sets a variable in the child.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Takes a variable away from the child.
    pub fn env_remove(mut self, name: &str) -> Self {
        self.0.env_remove(name);
        self
    }

    /// Sets the child's working directory.
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.current_dir(folder);
        self
    }

    /// As [`output`](Self::output), and panics unless the child exits with 0 and none of its threads panics.
    #[track_caller]
    pub fn run(self, body: impl FnOnce()) -> Option<Output> {
        let output = self.output(body)?;
        let [said, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        let passed = output.status.success() && !errors.contains("panicked");
        assert!(passed, "the child ended with {}\n{said}\n{errors}", output.status);
        for line in errors.lines().filter(|line| line.starts_with("SKIPPED")) {
            // Past the harness, which would hide it.
            let _ = writeln!(std::io::stderr(), "{line}");
        }
        Some(output)
    }

    /// Runs `body` in the child. Gives `None` in a child that is on its way to a later body.
    pub fn output(mut self, body: impl FnOnce()) -> Option<Output> {
        thread_local!(static BODIES: Cell<u32> = const { Cell::new(0) });
        let number = BODIES.replace(BODIES.get() + 1).to_string();
        match std::env::var(BODY) {
            Ok(wanted) if wanted == number => {
                println!("{STARTED}");
                body();
                std::process::exit(0);
            }
            Ok(_) => None,
            Err(_) => {
                let output = finish(self.0.env(BODY, number), self.1);
                let started = String::from_utf8_lossy(&output.stdout).contains(STARTED);
                assert!(started, "the child did not reach its body: {output:?}");
                Some(output)
            }
        }
    }
}

/// `Command::output`, but it kills a child that hangs.
fn finish(command: &mut Command, patience: Duration) -> Output {
    fn read(mut pipe: impl Read + Send + 'static) -> thread::JoinHandle<Vec<u8>> {
        let mut bytes = Vec::new();
        thread::spawn(move || pipe.read_to_end(&mut bytes).map(|_| bytes).unwrap())
    }
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (stdout, stderr) = (read(child.stdout.take().unwrap()), read(child.stderr.take().unwrap()));
    let began = Instant::now();
    while child.try_wait().unwrap().is_none() && began.elapsed() < patience {
        thread::sleep(Duration::from_millis(5));
    }
    let _ = child.kill();
    let status = child.wait().unwrap();
    Output { status, stdout: stdout.join().unwrap(), stderr: stderr.join().unwrap() }
}
