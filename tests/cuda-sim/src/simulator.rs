//! A simulator for one test. A driver's state lasts as long as its process, so the test gets its own.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use polydev_test_child::Child;

use crate::harness::install;

/// The settings of a process with a fresh simulator.
#[derive(Default)]
#[must_use]
pub struct Simulator {
    variables: Vec<(String, String)>,
    hidden: Vec<&'static str>,
    no_driver: bool,
    libraries: Vec<PathBuf>,
}

impl Simulator {
    /// The default settings.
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

    /// Runs `body` as [`Child::run`] does. It is skipped on a machine that cannot compile the
    /// simulator's kernels.
    #[track_caller]
    pub fn run(self, body: impl FnOnce()) {
        if has_compiler() {
            self.child().run(body);
        }
    }

    /// A child with this simulator, and with none of the parent's variables that configure it or polydev.
    pub fn child(self) -> Child {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let child =
            names.filter(|it| is_setting(it)).fold(Child::new(), |it, name| it.env_remove(&name));
        let simulator = (!self.no_driver).then(|| installed(&self.hidden));
        let libraries = std::env::join_paths(simulator.into_iter().chain(self.libraries));
        let child =
            child.env("LD_LIBRARY_PATH", libraries.expect("no folder has a colon in its name"));
        let child = child.patience(Duration::from_secs(120));
        self.variables.iter().fold(child, |child, (name, value)| child.env(name, value))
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

fn is_setting(name: &str) -> bool {
    name.starts_with("CUDA_")
        || name.starts_with("POLYDEV_") && !name.starts_with("POLYDEV_TEST")
        || ["VIRTUAL_ENV", "CONDA_PREFIX"].contains(&name)
}

/// A folder in Cargo's target folder, which keeps its compiled kernels from run to run.
fn installed(hidden: &[&str]) -> PathBuf {
    let name = [&["cuda-sim"], hidden].concat().join("-no-");
    let dir = std::env::current_exe().expect("the test has a path").with_file_name(name);
    install(&dir, hidden).expect("Cargo left the simulator beside the test");
    dir
}
