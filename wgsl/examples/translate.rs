//! Prints the CUDA C or OpenCL C of a WGSL file: `translate cuda|opencl FILE [ENTRY] [--unchecked]`.

use std::error::Error;
use std::process::ExitCode;

use polydev_wgsl::{Dialect, Shader, Target};

fn main() -> ExitCode {
    let (flags, arguments): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|it| it == "--unchecked");
    let (dialect, path) = match arguments.as_slice() {
        [dialect, path, ..] if dialect == "cuda" => (Dialect::CudaC, path),
        [dialect, path, ..] if dialect == "opencl" => (Dialect::OpenClC, path),
        _ => {
            eprintln!("usage: translate cuda|opencl FILE [ENTRY] [--unchecked]");
            return ExitCode::from(2);
        }
    };
    let mut target = Target::new(dialect);
    target.checked = flags.is_empty();
    target.is_split = dialect == Dialect::CudaC;
    match translate(path, arguments.get(2).map(String::as_str), target) {
        Ok(source) => {
            print!("{source}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{path}: {error}");
            ExitCode::FAILURE
        }
    }
}

fn translate(path: &str, entry: Option<&str>, target: Target) -> Result<String, Box<dyn Error>> {
    let shader = Shader::parse(&std::fs::read_to_string(path)?, entry, &[])?;
    Ok(shader.translate_for(target)?.source)
}
