//! `polydev plan`, run as a user runs it.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const CHAIN: &str = "id,lower,upper,size\na,0,2,300\nb,1,3,100\nc,2,4,200\n";
/// At most 4 bytes are live at once, yet no plan is lower than 5.
const ABOVE_ITS_BOUND: &str = "id,lower,upper,size\n\
    a,0,1,2\nb,0,2,2\nc,1,3,1\nd,1,4,1\ne,2,4,1\nf,2,3,1\ng,3,5,2\nh,4,5,2\n";

/// A folder with `in.csv`.
struct Folder(TempDir);

struct Ran {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with_input(csv: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("in.csv", csv);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn plan(&self, args: &str) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_polydev"));
        command.current_dir(self.0.path()).env_remove("RUST_LOG").args(["plan", "in.csv"]);
        let output = command.args(args.split_whitespace()).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

#[test]
fn a_plan_is_reported_written_and_drawn() {
    let folder = Folder::with_input(CHAIN);
    let ran = folder.plan("--json -o out.csv --svg out.svg");
    assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""));
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!([&report["height"], &report["lower_bound"]], [400, 400]);
    assert_eq!(report["optimal"], true);
    let rows = "id,lower,upper,size,offset\na,0,2,300,100\nb,1,3,100,0\nc,2,4,200,100\n";
    assert_eq!(folder.read("out.csv"), rows);
    assert!(folder.read("out.svg").contains("3 buffers in 400 bytes"));
}

#[test]
fn a_dash_leaves_standard_output_to_the_csv() {
    let ran = Folder::with_input(CHAIN).plan("-o - --largest-arena 0.3KB --alignment 4");
    assert!(ran.stdout.starts_with("id,lower,upper,size,offset,arena\n"), "{}", ran.stdout);
    assert_eq!(ran.stdout.lines().count(), 4);
    assert!(ran.stderr.contains("400 bytes"));
}

#[test]
fn gaps_are_ignored_with_a_warning() {
    let ran = Folder::with_input("id,lower,upper,size,gaps\na,0,9,8,2-4\n").plan("");
    assert_eq!(ran.code, Some(0));
    assert!(ran.stderr.contains("\"gaps\" is ignored"), "{}", ran.stderr);
}

#[test]
fn a_failed_run_names_its_cause_and_changes_no_file() {
    for (input, args, cause) in [
        (CHAIN, "--capacity 399", "400 bytes are live at time 1"),
        (ABOVE_ITS_BOUND, "--capacity 4 --time-limit 60", "proved impossible"),
        (ABOVE_ITS_BOUND, "--capacity 4 --time-limit 0", "not found in time"),
        ("id,lower,upper,size\na,0,1,-1\n", "", "line 2: size \"-1\" is negative"),
        (CHAIN, "--svg missing/out.svg", "cannot write missing/out.svg"),
        (CHAIN, "--svg pictures/", "is a directory"),
        (CHAIN, "--svg .", "cannot write ."),
        (CHAIN, "--svg ./out.csv", "the same file"),
        (CHAIN, "--svg in.csv", "would overwrite the input"),
        (CHAIN, "--svg - --json", "only one of"),
    ] {
        let folder = Folder::with_input(input);
        folder.write("out.csv", "earlier");
        let ran = folder.plan(&format!("-o out.csv {args}"));
        assert_eq!(ran.code, Some(1), "{args}");
        assert!(ran.stderr.contains(cause), "{args}: {}", ran.stderr);
        assert_eq!([folder.read("out.csv"), folder.read("in.csv")], ["earlier", input]);
        assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
    }
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let folder = Folder::with_input("");
    fs::File::create(folder.0.path().join("in.csv")).unwrap().set_len((256 << 20) + 1).unwrap();
    assert!(folder.plan("").stderr.contains("over the limit of 256 MiB"));
}

#[test]
fn bad_options_are_usage_errors() {
    let folder = Folder::with_input(CHAIN);
    for args in [
        "--capacity 1,024",
        "--capacity 99999999999999999999",
        "--capacity 99EiB",
        "--time-limit nan",
        "--time-limit=-1",
        "--time-limit 1 --work-budget 5",
        "--alignment 0",
        "--threads 0",
    ] {
        assert_eq!(folder.plan(args).code, Some(2), "{args}");
    }
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::with_input(CHAIN);
    let real = folder.0.path().join("real.csv");
    folder.write("real.csv", "earlier");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, folder.0.path().join("link.csv")).unwrap();
    assert_eq!(folder.plan("-o link.csv").code, Some(0));
    assert!(folder.read("real.csv").starts_with("id,"));
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}
