//! Running the checks, so that a device which panics or hangs fails one and stops nothing else.

use std::fmt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use polydev_core::internals::matches;
use polydev_core::vendor::{Device, DeviceResult};
use polydev_core::{CacheDir, Capabilities, DeviceInfo, OnUnsupported, OperatorChoice, Options};
use polydev_ops::{Element, Operators, Traits, Tuning};

use crate::check::{Check, Checked, skip};
use crate::contract::{self, Probe};
use crate::programs::{self, Setup};
use crate::{Outcome, Report, Verdict, kernels, operators};

pub(crate) type Opener = Arc<dyn Fn() -> DeviceResult<Box<dyn Device>> + Send + Sync>;

/// The conformance checks for one device.
///
/// It first calls the trait directly, for its contract and for each reported capability. If all
/// that holds, it runs programs through a context: with every capability, without each one in
/// turn, and with none.
#[must_use = "nothing happens until `run`"]
pub struct Kit {
    open: Opener,
    options: Options,
    operators: Vec<String>,
    only_operators: bool,
    variant: Option<Variant>,
    one_type_in: usize,
    inspect: Arc<dyn Fn(&Operators) + Send + Sync>,
}

/// The element types to test, and a change to the traits by which kernels are chosen.
type Variant = (&'static [Element], fn(&mut Traits));

impl Kit {
    /// Checks the device that `open` gives. It is opened many times, and twice at once.
    pub fn new(open: impl Fn() -> DeviceResult<Box<dyn Device>> + Send + Sync + 'static) -> Self {
        let mut options = Options::default();
        options.timeout = Duration::from_secs(60);
        options.on_unsupported = OnUnsupported::Allow;
        Self {
            open: Arc::new(open),
            options,
            operators: Vec::new(),
            only_operators: false,
            variant: None,
            one_type_in: 1,
            inspect: Arc::new(|_| {}),
        }
    }

    /// Treats the device as lacking `capabilities`, as config's `disable` does.
    pub fn disable(mut self, capabilities: Capabilities) -> Self {
        self.options.disable = capabilities;
        self
    }

    /// Sets the longest wait for the device, which is 60 s at first. A check that takes three times
    /// as long has hung, and its thread is left behind.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = timeout.min(Duration::from_secs(u32::MAX.into()));
        self
    }

    /// Also tests the operators whose names match one of `patterns`, such as `*`, in every element type
    /// against a float64 reference. That compiles a few hundred kernels.
    pub fn operators(mut self, patterns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.operators = patterns.into_iter().map(Into::into).collect();
        self
    }

    /// Sets whose operators are tested, as config's `operators` does.
    pub fn operator_choice(mut self, choice: OperatorChoice) -> Self {
        self.options.operators = choice;
        self
    }

    /// Sets where compiled kernels are kept, which is the platform's cache folder at first.
    pub fn cache_dir(mut self, cache_dir: CacheDir) -> Self {
        self.options.cache_dir = cache_dir;
        self
    }

    /// Lets a test run the kernels of another kind of device, on the small cases of some types.
    #[doc(hidden)]
    pub fn variant(self, elements: &'static [Element], adjust: fn(&mut Traits)) -> Self {
        Self { variant: Some((elements, adjust)), ..self }
    }

    /// Lets a test take `f32`, and for each operator a seeded sample of one in `n` of the other types.
    #[doc(hidden)]
    pub fn one_type_in(self, n: usize) -> Self {
        Self { one_type_in: n, ..self }
    }

    /// Lets a test see the operators after each of their checks.
    #[doc(hidden)]
    pub fn inspect(self, inspect: impl Fn(&Operators) + Send + Sync + 'static) -> Self {
        Self { inspect: Arc::new(inspect), ..self }
    }

    /// Leaves out all but the operators' checks, for a device that is known to keep the contract.
    pub fn only_operators(self, only_operators: bool) -> Self {
        Self { only_operators, ..self }
    }

    /// Runs every check.
    pub fn run(&self) -> Report {
        self.run_with(|_| {})
    }

    /// Runs every check, and shows `progress` each outcome as it comes.
    pub fn run_with(&self, mut progress: impl FnMut(&Outcome)) -> Report {
        let (report, patience) = (Report::default(), self.options.timeout * 3);
        let mut run = Run { report, progress: &mut progress, patience, obstacle: None };
        let Some(info) = self.describe(&mut run) else { return run.report };
        if self.only_operators {
            self.check_operators(&mut run);
            return run.report;
        }
        for &(group, checks) in contract::GROUPS {
            for &(name, check) in checks {
                let (open, info, timeout) = (self.open.clone(), info.clone(), self.options.timeout);
                run.check(group, name, move || Probe::run(open, info, timeout, check));
            }
        }
        if run.report.failed > 0 {
            run.obstacle
                .get_or_insert("a context is not safe on a device that breaks the contract");
        }
        self.through_context(&mut run, "kernels", self.options.disable, kernels::CHECKS);
        self.check_operators(&mut run);
        self.through_context(&mut run, "as reported", self.options.disable, programs::CHECKS);
        for capability in info.capabilities.iter() {
            let off = self.options.disable.iter().chain([capability]).collect();
            self.through_context(&mut run, &format!("without {capability}"), off, programs::CHECKS);
        }
        if info.capabilities.iter().count() > 1 {
            let off = self.options.disable.iter().chain(info.capabilities.iter()).collect();
            self.through_context(&mut run, "without any capability", off, programs::CHECKS);
        }
        run.report
    }

    /// The device's description as a context would narrow it, if it opens and makes sense.
    fn describe(&self, run: &mut Run<'_>) -> Option<DeviceInfo> {
        let (open, described) = (self.open.clone(), Arc::new(OnceLock::new()));
        let found = described.clone();
        run.check("description", "the_device_opens_and_its_description_makes_sense", move || {
            let info = open()?.describe();
            contract::makes_sense(&info).map(|()| _ = found.set(info))
        });
        let mut info = described.get()?.clone();
        self.options.narrow(&mut info);
        Some(info)
    }

    fn check_operators(&self, run: &mut Run<'_>) {
        let setup = Arc::new(Setup::new(self.open.clone(), self.options.clone()));
        let (elements, adjust) = self.variant.unzip();
        let elements = elements.unwrap_or(Element::ALL);
        let has_deep = self.variant.is_none();
        for suite in operators::SUITES.iter().filter(|it| matches(&self.operators, it.kind.name()))
        {
            let mut seeded = fastrand::Rng::with_seed(suite.kind as u64);
            let is_drawn =
                |it: &Element| *it == Element::F32 || seeded.usize(..self.one_type_in) == 0;
            for element in suite.elements().filter(|it| elements.contains(it)).filter(is_drawn) {
                let (setup, ran_by) = (setup.clone(), Arc::new(OnceLock::new()));
                let (found, inspect) = (ran_by.clone(), self.inspect.clone());
                let verdict = run.verdict(move || {
                    // Stored tuning could keep calls away from the vendor's code.
                    let mut operators = Operators::new(&setup.context()?).tuned(Tuning::default());
                    let mut runners = Vec::new();
                    adjust.into_iter().for_each(|adjust| operators.adjust_traits(adjust));
                    let checked = suite.check(&operators, element, has_deep, &mut runners);
                    inspect(&operators);
                    found.get_or_init(|| runners);
                    checked
                });
                let (group, name) = (format!("operator {}", suite.kind.name()), element.name());
                run.add(Outcome {
                    group,
                    name,
                    verdict,
                    ran_by: ran_by.get().cloned().unwrap_or_default(),
                });
            }
        }
    }

    fn through_context(
        &self,
        run: &mut Run<'_>,
        group: &str,
        disable: Capabilities,
        checks: &[Check<Setup>],
    ) {
        let mut options = self.options.clone();
        options.disable = disable;
        let setup = Arc::new(Setup::new(self.open.clone(), options));
        for &(name, check) in checks {
            let setup = setup.clone();
            run.check(group, name, move || check(&setup));
        }
        let reason = run.report.why_skipped(group).map(String::from);
        run.check(group, "all_memory_goes_back", move || {
            setup.close().and(reason.map_or(Ok(()), skip))
        });
    }
}

impl fmt::Debug for Kit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kit").field("options", &self.options).finish_non_exhaustive()
    }
}

struct Run<'a> {
    report: Report,
    progress: &'a mut dyn FnMut(&Outcome),
    patience: Duration,
    /// Why no more checks can run.
    obstacle: Option<&'static str>,
}

impl Run<'_> {
    fn check(
        &mut self,
        group: &str,
        name: &'static str,
        check: impl FnOnce() -> Checked + Send + 'static,
    ) {
        let verdict = self.verdict(check);
        self.add(Outcome { group: group.into(), name, verdict, ran_by: Vec::new() });
    }

    fn verdict(&mut self, check: impl FnOnce() -> Checked + Send + 'static) -> Verdict {
        match self.obstacle {
            Some(reason) => Verdict::Skipped(reason.into()),
            None => self.watch(check),
        }
    }

    fn add(&mut self, outcome: Outcome) {
        (self.progress)(&outcome);
        self.report.add(outcome);
    }

    fn watch(&mut self, check: impl FnOnce() -> Checked + Send + 'static) -> Verdict {
        let (alive, ended) = mpsc::channel::<()>();
        let worker = thread::spawn(move || {
            let _alive = alive;
            check()
        });
        if ended.recv_timeout(self.patience) == Err(RecvTimeoutError::Timeout) {
            self.obstacle = Some("an earlier check hung");
            return Verdict::Failed(format!("it had not returned after {:?}", self.patience));
        }
        match worker.join() {
            Ok(checked) => checked.err().unwrap_or(Verdict::Passed),
            Err(panic) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
                Verdict::Failed(format!("it panicked: {text}"))
            }
        }
    }
}
