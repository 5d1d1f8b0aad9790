//! The timeline.

use polydev::SyncedMemory;
use polydev_test_support::{BACKENDS, Child, open};
use serde_json::Value;

use crate::kernels::add;

fn events(path: &std::path::Path) -> Vec<Value> {
    let trace: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    trace["traceEvents"].as_array().unwrap().clone()
}

#[test]
fn the_trace_names_each_copys_buffer_and_line() {
    let folder = tempfile::tempdir().unwrap();
    for backend in BACKENDS {
        let path = folder.path().join(backend);
        let settings =
            [("trace", path.to_str().unwrap()), ("disable", "unified-memory,pinned-memory")];
        let Some(ctx) = open(backend, &settings) else { continue };
        let (stream, name) = (ctx.stream().unwrap(), "a \"quoted\"\nname");
        let mut x = SyncedMemory::<u32>::pinned(&ctx, 1000).unwrap();
        let kernel = add();
        x.set_name(name);
        x.host_mut().unwrap().fill(1);
        let launch = ctx.launch(&kernel).on(&stream).read_write(&mut x).scalar(1u32);
        let (_, up) = (launch.run(1000).unwrap(), line!());
        let (_, down) = (x.host().unwrap(), line!());
        // It is whole JSON at all times.
        events(&path);
        drop((x, stream, ctx));

        let events = events(&path);
        let named = |name: &str| {
            events.iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name}"))
        };
        for (copy, line) in [(named("upload"), up), (named("download"), down)] {
            assert_eq!(
                (&copy["args"]["buffer"], &copy["args"]["bytes"]),
                (&name.into(), &4000.into())
            );
            assert_eq!(copy["args"]["at"], format!("{}:{line}", file!()));
        }
        let (upload, kernel) = (named("upload"), named("add"));
        assert_eq!((&kernel["ph"], &kernel["tid"]), (&"X".into(), &upload["tid"]));
        assert!(upload["ts"].as_f64() <= kernel["ts"].as_f64());
        assert_eq!(named("device memory")["args"]["live_bytes"], 4000);
        assert_eq!(
            (&named("pinned-memory")["ph"], &named("wait")["ph"]),
            (&"i".into(), &"X".into())
        );
    }
}

#[test]
fn a_spill_is_traced_to_the_line_that_needed_the_room() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    let ctx = open("host", &[("trace", path), ("spill", "true"), ("memory_limit", "4096")]);
    let Some(ctx) = ctx else { return };
    let [mut x, y] = [4096; 2].map(|len| SyncedMemory::<u8>::new(&ctx, len).unwrap());
    x.fill(1).unwrap();
    let (_, line) = (y.device().unwrap(), line!());
    ctx.synchronize().unwrap();
    let download = events(file.path()).into_iter().find(|it| it["name"] == "download").unwrap();
    assert_eq!(download["args"]["at"], format!("{}:{line}", file!()));
}

#[test]
fn a_long_trace_keeps_every_launch_and_two_contexts_share_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let contexts: Vec<_> =
        BACKENDS.iter().filter_map(|it| open(it, &[("trace", path.to_str().unwrap())])).collect();
    for ctx in &contexts {
        let (kernel, mut x) = (add(), SyncedMemory::<u32>::new(ctx, 4).unwrap());
        (0..600).for_each(|_| ctx.launch(&kernel).read_write(&mut x).scalar(1u32).run(4).unwrap());
        ctx.synchronize().unwrap();
    }
    assert_eq!(events(&path).iter().filter(|it| it["name"] == "add").count(), 600 * contexts.len());
}

#[test]
fn a_trace_that_cannot_be_written_is_an_error_at_open() {
    let mut config = polydev::Config::default().with_device("host");
    config.set("trace", "no/such/folder/trace.json").unwrap();
    assert!(config.open().unwrap_err().to_string().contains("no/such/folder"));
}

fn trace_to(path: &std::path::Path) -> polydev::Context {
    let mut config = polydev::Config::default().with_device("host");
    config.options.trace = Some(path.into());
    config.open().unwrap()
}

fn contexts_in(trace: &std::path::Path) -> usize {
    events(trace).iter().filter(|event| event["name"] == "process_name").count()
}

/// The names of the files in `folder`, each of which must be a whole trace of one context.
fn traces_in(folder: &std::path::Path) -> Vec<String> {
    let files = folder.read_dir().unwrap().map(Result::unwrap);
    let whole = files.inspect(|file| assert_eq!(contexts_in(&file.path()), 1));
    let mut names: Vec<_> = whole.map(|file| file.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_second_process_gets_a_trace_of_its_own() {
    let (folder, work) = (tempfile::tempdir().unwrap(), || drop(trace_to("t.json".as_ref())));
    let ours = trace_to(&folder.path().join("t.json"));
    Child::new().current_dir(folder.path()).run(work);
    drop(ours);
    let names = traces_in(folder.path());
    let [theirs, ours] = &names[..] else { panic!("{names:?}") };
    assert!(ours == "t.json" && theirs["t.".len()..].replace(".json", "").parse::<u32>().is_ok());
}

#[test]
fn each_rank_of_a_job_has_a_trace_and_a_lone_one_keeps_the_name() {
    let (folder, work) = (tempfile::tempdir().unwrap(), || drop(trace_to("t.json".as_ref())));
    for (rank, ranks) in [("0", "2"), ("1", "2"), ("0", "1"), ("0", "1")] {
        Child::new()
            .current_dir(folder.path())
            .env("RANK", rank)
            .env("WORLD_SIZE", ranks)
            .run(work);
    }
    assert_eq!(traces_in(folder.path()), ["t.json", "t.rank0.json", "t.rank1.json"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_files_of_closed_contexts_do_not_stay_open() {
    Child::new().run(|| {
        let open_files = || std::fs::read_dir("/proc/self/fd").unwrap().count();
        let (folder, before) = (tempfile::tempdir().unwrap(), open_files());
        (0..50).for_each(|index| drop(trace_to(&folder.path().join(index.to_string()))));
        assert_eq!((open_files() - before, traces_in(folder.path()).len()), (4, 50));
        drop(trace_to(&folder.path().join("49")));
        assert_eq!(contexts_in(&folder.path().join("49")), 2);
    });
}
