//! Running a part of a test in a process of its own. A driver's state lasts as long as its process.

use std::cell::Cell;
use std::ffi::OsStr;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::{Mutex, OnceLock};

use crate::harness::install_without;

/// Tells a child which of its test's bodies to run.
const BODY: &str = "POLYDEV_TEST_CHILD";
const STARTED: &str = "<body started>";
const TIMEOUT_SECONDS: u32 = 120;

/// A process with a fresh simulator, and none of the parent's `CUDA_SIM_*` or polydev settings.
///
/// It runs the calling test again, so that test should do nothing outside its children's bodies.
#[derive(Default)]
#[must_use]
pub struct Child {
    variables: Vec<(String, String)>,
    hidden: Vec<&'static str>,
    no_driver: bool,
    libraries: Vec<PathBuf>,
}

impl Child {
    /// A child with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `CUDA_SIM_<name>`.
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((format!("CUDA_SIM_{name}"), value.to_string()));
        self
    }

    /// Takes the functions whose names begin with `prefix` out of the libraries.
    pub fn without(mut self, prefix: &'static str) -> Self {
        self.hidden.push(prefix);
        self
    }

    /// Puts `dir` on the library path, after the simulator.
    pub fn with_libraries(mut self, dir: impl Into<PathBuf>) -> Self {
        self.libraries.push(dir.into());
        self
    }

    /// Gives the child no simulator at all.
    pub fn without_driver(self) -> Self {
        Self { no_driver: true, ..self }
    }

    /// Runs `body` there, and panics unless the child exits with 0 and none of its threads panics.
    /// It is skipped on a machine that cannot compile the simulator's kernels.
    #[track_caller]
    pub fn run(self, body: impl FnOnce()) {
        if has_compiler()
            && let Some(output) = self.output(body)
        {
            let errors = String::from_utf8_lossy(&output.stderr);
            let passed = output.status.success() && !errors.contains("panicked");
            assert!(passed, "the child ended with {}\n{errors}", output.status);
            for line in errors.lines().filter(|line| line.starts_with("SKIPPED")) {
                // Past the harness, which would hide it.
                let _ = writeln!(std::io::stderr(), "{line}");
            }
        }
    }

    /// Runs `body` there. Gives `None` in a child that is running a later body of the same test.
    pub fn output(self, body: impl FnOnce()) -> Option<Output> {
        thread_local!(static BODIES: Cell<u32> = const { Cell::new(0) });
        let number = BODIES.replace(BODIES.get() + 1).to_string();
        match std::env::var(BODY) {
            Ok(wanted) if wanted == number => {
                println!("{STARTED}");
                // SAFETY: this has no preconditions. Its signal ends a child that hangs.
                unsafe { libc::alarm(TIMEOUT_SECONDS) };
                body();
                std::process::exit(0);
            }
            Ok(_) => None,
            Err(_) => Some(self.spawn(&number)),
        }
    }

    fn spawn(self, number: &str) -> Output {
        let thread = std::thread::current();
        let test = thread.name().expect("the test harness names its threads");
        let mut command = Command::new(std::env::current_exe().expect("the test has a path"));
        command.args([test, "--exact", "--nocapture", "--include-ignored"]);
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_setting(name)) {
            command.env_remove(name);
        }
        let simulator = (!self.no_driver).then(|| installed(&self.hidden));
        let libraries = std::env::join_paths(simulator.into_iter().chain(self.libraries));
        command.env("LD_LIBRARY_PATH", libraries.expect("no folder has a colon in its name"));
        let output = command.envs(self.variables).env(BODY, number).output().expect("it starts");
        let started = String::from_utf8_lossy(&output.stdout).contains(STARTED);
        assert!(started, "the child did not reach its body: {output:?}");
        output
    }
}

/// The simulator runs kernels through g++. Without it, this says once that its tests are left out.
fn has_compiler() -> bool {
    static FOUND: OnceLock<bool> = OnceLock::new();
    *FOUND.get_or_init(|| {
        let found = Command::new("g++").arg("--version").output().is_ok();
        if !found {
            let required =
                std::env::var_os("POLYDEV_TEST_REQUIRE").is_some_and(|it| !it.is_empty());
            assert!(!required, "the simulated CUDA driver needs g++");
            let _ =
                std::io::stderr().write_all(b"SKIPPED: tests on the simulator: there is no g++\n");
        }
        found
    })
}

fn is_setting(variable: &OsStr) -> bool {
    let name = variable.to_string_lossy();
    name.starts_with("CUDA_SIM_")
        || name.starts_with("POLYDEV_") && !name.starts_with("POLYDEV_TEST")
}

/// A folder in Cargo's target folder, which keeps its compiled kernels from run to run.
fn installed(hidden: &[&str]) -> PathBuf {
    static INSTALLED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let name = [&["cuda-sim"], hidden].concat().join("-no-");
    let dir = std::env::current_exe().expect("the test has a path").with_file_name(name);
    let mut installed = INSTALLED.lock().expect("an earlier install did not fail");
    if !installed.contains(&dir) {
        install_without(&dir, hidden).expect("Cargo left the simulator beside the test");
        installed.push(dir.clone());
    }
    dir
}
