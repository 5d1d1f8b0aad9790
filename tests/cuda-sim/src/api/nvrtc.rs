//! The functions of `nvrtc.h`. A program handle is a `Box<Program>`.

use std::ffi::{CStr, c_char};

use crate::compiler::{self, Format, Image};
use crate::ffi::{Array, Out, Text};
use crate::status::Outcome;

type Status = u32;
const SUCCESS: Status = 0;
const INVALID_INPUT: Status = 3;
const INVALID_PROGRAM: Status = 4;
const INVALID_OPTION: Status = 5;
const COMPILATION: Status = 6;

const ARCHITECTURES: [i32; 10] = [50, 52, 60, 61, 70, 75, 80, 86, 89, 90];

#[derive(Default)]
struct Program {
    name: String,
    source: String,
    log: String,
    ptx: String,
    cubin: String,
}

fn status(outcome: Outcome) -> Status {
    outcome.map_or(INVALID_INPUT, |()| SUCCESS)
}

impl Program {
    fn compile(&mut self, options: &[Text]) -> Result<(), (Status, String)> {
        let (mut architecture, mut real, mut defines) = (52, false, Vec::new());
        for option in options.iter().map(Text::get) {
            let invalid = || (INVALID_OPTION, format!("nvrtc: error: invalid option {option}"));
            match option.split_once('=').unwrap_or((&option, "")) {
                ("--gpu-architecture" | "-arch", target) => {
                    let (kind, number) = target.split_once('_').ok_or_else(invalid)?;
                    let known =
                        |n: &i32| ARCHITECTURES.contains(n) && matches!(kind, "sm" | "compute");
                    architecture = number.parse().ok().filter(known).ok_or_else(invalid)?;
                    real = kind == "sm";
                }
                ("--std" | "-std" | "--fmad" | "--ftz" | "--prec-div" | "--prec-sqrt", _) => {}
                ("--device-as-default-execution-space" | "-default-device", _) => {}
                ("--include-path", path) => defines.push(format!("-I{path}")),
                _ if option.starts_with("-D") => defines.push(option.to_string()),
                _ => return Err(invalid()),
            }
        }
        let library = compiler::compile(&self.name, &self.source, &defines);
        let library = &library.map_err(|log| (COMPILATION, log))?;
        self.ptx = Image { format: Format::Ptx, architecture, library }.to_string();
        if real {
            self.cubin = Image { format: Format::Cubin, architecture, library }.to_string();
        }
        Ok(())
    }

    fn log(&self) -> Vec<u8> {
        terminated(&self.log)
    }

    fn ptx(&self) -> Vec<u8> {
        terminated(&self.ptx)
    }

    /// Empty for a virtual architecture.
    fn cubin(&self) -> Vec<u8> {
        if self.cubin.is_empty() { Vec::new() } else { terminated(&self.cubin) }
    }
}

fn terminated(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcVersion(major: Out<i32>, minor: Out<i32>) -> Status {
    status(major.set(12).and(minor.set(9)))
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetErrorString(status: Status) -> *const c_char {
    let name: &CStr = match status {
        SUCCESS => c"NVRTC_SUCCESS",
        INVALID_INPUT => c"NVRTC_ERROR_INVALID_INPUT",
        INVALID_PROGRAM => c"NVRTC_ERROR_INVALID_PROGRAM",
        INVALID_OPTION => c"NVRTC_ERROR_INVALID_OPTION",
        COMPILATION => c"NVRTC_ERROR_COMPILATION",
        _ => c"NVRTC_ERROR unknown",
    };
    name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetNumSupportedArchs(count: Out<i32>) -> Status {
    status(count.set(ARCHITECTURES.len() as i32))
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetSupportedArchs(architectures: Out<i32>) -> Status {
    status(architectures.set_all(&ARCHITECTURES))
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcCreateProgram(
    program: Out<*mut Program>,
    source: Text,
    name: Text,
    header_count: i32,
    _headers: Array<Text>,
    _header_names: Array<Text>,
) -> Status {
    if header_count != 0 {
        return INVALID_INPUT;
    }
    let new =
        Program { name: name.get().into(), source: source.get().into(), ..Default::default() };
    status(program.set(Box::into_raw(Box::new(new))))
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcDestroyProgram(program: Option<&mut Option<Box<Program>>>) -> Status {
    program.and_then(Option::take).map_or(INVALID_PROGRAM, |_| SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcCompileProgram(
    program: Option<&mut Program>,
    count: i32,
    options: Array<Text>,
) -> Status {
    let Some(program) = program else { return INVALID_PROGRAM };
    let Ok(options) = options.first(count.max(0) as usize) else { return INVALID_INPUT };
    let (status, log) = program.compile(options).err().unwrap_or_default();
    program.log = log;
    status
}

/// Defines the pair of functions that give the size and the bytes of one of a program's texts.
macro_rules! getters {
    ($field:ident, $get_size:ident, $get:ident) => {
        #[unsafe(no_mangle)]
        extern "C" fn $get_size(program: Option<&Program>, size: Out<usize>) -> Status {
            program.map_or(INVALID_PROGRAM, |program| status(size.set(program.$field().len())))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $get(program: Option<&Program>, bytes: Out<u8>) -> Status {
            program.map_or(INVALID_PROGRAM, |program| status(bytes.set_all(&program.$field())))
        }
    };
}

getters!(log, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
getters!(ptx, nvrtcGetPTXSize, nvrtcGetPTX);
getters!(cubin, nvrtcGetCUBINSize, nvrtcGetCUBIN);
