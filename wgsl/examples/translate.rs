//! Prints the CUDA C or OpenCL C of a WGSL file: `translate cuda|opencl FILE [ENTRY]`.

use std::error::Error;
use std::process::ExitCode;

use polydev_wgsl::{Dialect, Shader};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (dialect, path) = match arguments.as_slice() {
        [dialect, path, ..] if dialect == "cuda" => (Dialect::CudaC, path),
        [dialect, path, ..] if dialect == "opencl" => (Dialect::OpenClC, path),
        _ => {
            eprintln!("usage: translate cuda|opencl FILE [ENTRY]");
            return ExitCode::from(2);
        }
    };
    match translate(path, arguments.get(2).map(String::as_str), dialect) {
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

fn translate(path: &str, entry: Option<&str>, dialect: Dialect) -> Result<String, Box<dyn Error>> {
    let shader = Shader::parse(&std::fs::read_to_string(path)?, entry, &[])?;
    Ok(shader.translate(dialect)?.source)
}
