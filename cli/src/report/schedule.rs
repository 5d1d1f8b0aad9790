//! Running commands before a deadline, so that one that crashes or hangs costs the others nothing.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs::File, thread};

use anyhow::Result;

const POLL: Duration = Duration::from_millis(20);

pub(super) struct Part {
    pub(super) command: Command,
    /// Its share of the time, against the others'.
    pub(super) weight: u32,
}

impl Part {
    pub(super) fn with(mut self, args: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.command.args(args.into_iter().map(Into::into));
        self
    }
}

pub(super) struct Ended {
    /// Its arguments.
    pub(super) title: String,
    /// `None` if it was stopped.
    pub(super) status: Option<ExitStatus>,
    pub(super) took: Duration,
    pub(super) output: String,
    pub(super) log: String,
}

/// Runs `parts` in order, `at_once` at a time, and shows each to `ended`. A part gets its share of the time that
/// is left when it starts, so what one does not use goes to the later ones.
pub(super) fn run(
    parts: Vec<Part>,
    at_once: usize,
    deadline: Instant,
    mut ended: impl FnMut(Ended) -> Result<()>,
) -> Result<()> {
    let mut weight_left: u32 = parts.iter().map(|part| part.weight).sum();
    let (mut waiting, mut running) = (parts.into_iter(), Vec::<Running>::new());
    while waiting.len() + running.len() > 0 {
        for part in waiting.by_ref().take(at_once - running.len()) {
            let share = f64::from(at_once as u32 * part.weight) / f64::from(weight_left);
            let limit = deadline.saturating_duration_since(Instant::now()).mul_f64(share.min(1.0));
            weight_left -= part.weight;
            running.push(Running::start(part.command, limit)?);
        }
        thread::sleep(POLL);
        for part in running.extract_if(.., Running::is_over) {
            ended(part.end()?)?;
        }
    }
    Ok(())
}

struct Running {
    title: String,
    child: Child,
    began: Instant,
    limit: Duration,
    /// Its standard output and error. Unlike pipes, files can be read while a driver keeps it from dying.
    files: [File; 2],
}

impl Running {
    fn start(mut command: Command, limit: Duration) -> Result<Self> {
        let words: Vec<_> = command.get_args().map(|it| it.to_string_lossy()).collect();
        let (title, files) = (words.join(" "), [tempfile::tempfile()?, tempfile::tempfile()?]);
        command.stdin(Stdio::null()).stdout(files[0].try_clone()?).stderr(files[1].try_clone()?);
        Ok(Self { title, child: command.spawn()?, began: Instant::now(), limit, files })
    }

    fn is_over(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None)) || self.began.elapsed() > self.limit
    }

    fn end(mut self) -> Result<Ended> {
        let (status, took) = (self.child.try_wait()?, self.began.elapsed());
        let _ = self.child.kill();
        let read = |mut file: &File| -> Result<String> {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
            Ok(String::from_utf8_lossy(&bytes).into())
        };
        let (output, log) = (read(&self.files[0])?, read(&self.files[1])?);
        Ok(Ended { title: self.title, status, took, output, log })
    }
}

#[cfg(all(test, unix))]
#[test]
fn a_crash_or_a_hang_loses_only_its_own_part() {
    let scripts = ["echo 1; kill -SEGV $$", "echo 2; exec sleep 1000", "echo 3"];
    let part = |script| Part { command: Command::new("sh"), weight: 1 }.with(["-c", script]);
    let (deadline, mut seen) = (Instant::now() + Duration::from_secs(6), Vec::new());
    let note = |it: Ended| {
        seen.push((it.output, it.status.map(|status| status.code())));
        Ok(())
    };
    run(scripts.map(part).into(), 1, deadline, note).unwrap();
    let expected = [("1\n", Some(None)), ("2\n", None), ("3\n", Some(Some(0)))];
    assert_eq!(seen, expected.map(|(output, code)| (output.to_owned(), code)));
}
