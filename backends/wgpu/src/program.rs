//! Compiling WGSL to compute pipelines.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use polydev_core::Language;
use polydev_core::vendor::{Code, DeviceError, DeviceErrorKind, DeviceResult};
use polydev_wgsl::{Binding, BindingKind, Shader};

use crate::batch::VALUE_BYTES;
use crate::bind_groups::Id;
use crate::driver::{Driver, unsupported};
use crate::rewrite::{self, Origin};
use crate::uniforms;

/// wgpu's compiler recurses as deeply as a shader nests, which can overflow a default stack.
const STACK_BYTES: usize = 256 << 20;

pub(crate) struct Program {
    pub(crate) shader: Shader,
    checked: bool,
    pub(crate) whole: Pipeline,
    in_parts: OnceLock<Pipeline>,
}

pub(crate) struct Pipeline {
    pub(crate) id: Id,
    pub(crate) raw: wgpu::ComputePipeline,
    pub(crate) layout: wgpu::BindGroupLayout,
    /// The bindings of its one group, in order. Those that the shader never uses are left out.
    pub(crate) inputs: Vec<Input>,
    /// The room that one dispatch takes among a batch's values.
    pub(crate) value_bytes: usize,
}

#[derive(Clone)]
pub(crate) struct Input {
    /// Its position among a launch's arguments. An [`Origin`] comes after the last.
    pub(crate) arg: usize,
    pub(crate) uniform: bool,
    pub(crate) min_bytes: usize,
    /// For the uniform that stands for several: each one's argument, and where its bytes go.
    pub(crate) members: Vec<(usize, Range<usize>)>,
}

impl Program {
    pub(crate) fn compile(driver: &Driver, code: &Code<'_>) -> DeviceResult<Self> {
        if *code.language != Language::WGSL {
            return Err(unsupported(format!("wgpu compiles WGSL, not {}", code.language)));
        }
        let parse = |text: &str| Shader::parse(text, Some(code.entry_point), code.constants);
        let amended = rewrite::with_own_clamped_pack(code.text).and_then(|text| parse(&text).ok());
        let shader = amended
            .map_or_else(|| parse(code.text), Ok)
            .map_err(|error| failed(error.to_string()))?;
        let whole = on_large_stack(|| Pipeline::new(driver, &shader, code.checked, false))?;
        Ok(Self { shader, checked: code.checked, whole, in_parts: OnceLock::new() })
    }

    /// The pipeline for a grid that takes several dispatches. Few kernels ever need it.
    pub(crate) fn in_parts(&self, driver: &Driver) -> DeviceResult<&Pipeline> {
        if let Some(pipeline) = self.in_parts.get() {
            return Ok(pipeline);
        }
        let pipeline = on_large_stack(|| Pipeline::new(driver, &self.shader, self.checked, true))?;
        Ok(self.in_parts.get_or_init(|| pipeline))
    }
}

impl Pipeline {
    fn new(driver: &Driver, shader: &Shader, checked: bool, in_parts: bool) -> DeviceResult<Self> {
        let limits = &driver.limits;
        let most = limits.max_uniform_buffer_binding_size;
        let mut declared = shader.bindings().iter().filter(|it| it.kind == BindingKind::Uniform);
        let mut module = shader.naga_module().clone();
        let is_used = |name: &String| {
            module.global_variables.iter().any(|(_, it)| it.name.as_ref() == Some(name))
        };
        if let Some(Binding { name, min_bytes, .. }) =
            declared.find(|it| it.min_bytes as u64 > most && is_used(&it.name))
        {
            return Err(unsupported(format!(
                "the uniform `{name}` has {min_bytes} bytes, and the most is {most}; declare it as `storage`"
            )));
        }
        let room = limits
            .max_dynamic_uniform_buffers_per_pipeline_layout
            .min(limits.max_uniform_buffers_per_shader_stage);
        let merged = uniforms::merge(&mut module, room.saturating_sub(in_parts.into()) as usize);
        rewrite::make_storage_writable(&mut module);
        let mut inputs = (rewrite::gather_bindings(&mut module).iter())
            .map(|slot| {
                if *slot == uniforms::MERGED {
                    Input::merged(shader, &merged)
                } else {
                    Input::find(shader, slot)
                }
            })
            .collect::<DeviceResult<Vec<_>>>()?;
        if in_parts {
            rewrite::offset_by_origin(&mut module, inputs.len() as u32);
            let (arg, min_bytes) = (shader.bindings().len(), size_of::<Origin>());
            inputs.push(Input { arg, uniform: true, min_bytes, members: Vec::new() });
        }

        let uniforms = inputs.iter().filter(|input| input.uniform);
        let value_bytes = uniforms.map(|input| driver.value_stride(input.min_bytes)).sum();
        if value_bytes > VALUE_BYTES {
            return Err(unsupported(format!(
                "its uniforms take {value_bytes} bytes, and the most is {VALUE_BYTES}"
            )));
        }
        let module = load(driver, shader.entry_point(), module, checked).map_err(refusal)?;
        let made = driver
            .checked(|device| create(device, shader.entry_point(), &module, &inputs, checked));
        let (raw, layout) = made.map_err(refusal)?;
        Ok(Self { id: Id::new(), raw, layout, inputs, value_bytes })
    }
}

impl Input {
    fn find(shader: &Shader, slot: &naga::ResourceBinding) -> DeviceResult<Self> {
        let (arg, binding) = (shader.bindings().iter().enumerate())
            .find(|(_, binding)| (binding.group, binding.binding) == (slot.group, slot.binding))
            .ok_or_else(|| unsupported("a kernel takes only buffers"))?;
        let uniform = binding.kind == BindingKind::Uniform;
        // Some drivers read and bounds-check a uniform 16 bytes at a time.
        let min_bytes = binding.min_bytes.next_multiple_of(if uniform { 16 } else { 1 });
        Ok(Self { arg, uniform, min_bytes, members: Vec::new() })
    }

    fn merged(shader: &Shader, members: &[uniforms::Member]) -> DeviceResult<Self> {
        let members =
            members.iter().map(|(slot, bytes)| Ok((Self::find(shader, slot)?.arg, bytes.clone())));
        let members = members.collect::<DeviceResult<Vec<_>>>()?;
        let end = members.last().map_or(0, |(_, bytes)| bytes.end);
        Ok(Self {
            arg: 0,
            uniform: true,
            min_bytes: end.next_multiple_of(uniforms::ALIGNMENT),
            members,
        })
    }

    fn layout_entry(&self, binding: u32) -> wgpu::BindGroupLayoutEntry {
        let ty = match self.uniform {
            true => wgpu::BufferBindingType::Uniform,
            false => wgpu::BufferBindingType::Storage { read_only: false },
        };
        // With a stated size, a short argument fails its own launch and not the whole batch.
        let min_binding_size = wgpu::BufferSize::new(self.min_bytes as u64);
        wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty,
                has_dynamic_offset: self.uniform,
                min_binding_size,
            },
            count: None,
        }
    }
}

/// The error of a refused module has no detail, which has to be asked of the module itself.
fn load(
    driver: &Driver,
    name: &str,
    module: naga::Module,
    checked: bool,
) -> DeviceResult<wgpu::ShaderModule> {
    let source = wgpu::ShaderSource::Naga(Cow::Owned(module));
    let descriptor = wgpu::ShaderModuleDescriptor { label: Some(name), source };
    let mut details = Vec::new();
    let loaded = driver.checked(|device| {
        let checks = wgpu::ShaderRuntimeChecks {
            int_div_checks: true,
            ..wgpu::ShaderRuntimeChecks::all(checked)
        };
        // SAFETY: whoever launches a kernel with no checks vouches for what it does.
        let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
        details = pollster::block_on(module.get_compilation_info()).messages;
        module
    });
    loaded.map_err(|error| match details.first() {
        Some(detail) => DeviceError::new(error.kind, detail.message.trim()),
        None => error,
    })
}

/// The shader is valid WGSL, so what fails wgpu's validation is beyond this device.
fn refusal(error: DeviceError) -> DeviceError {
    match error.kind {
        DeviceErrorKind::InvalidArgument => unsupported(error.message),
        DeviceErrorKind::Other => failed(error.message),
        _ => error,
    }
}

fn create(
    device: &wgpu::Device,
    name: &str,
    module: &wgpu::ShaderModule,
    inputs: &[Input],
    checked: bool,
) -> (wgpu::ComputePipeline, wgpu::BindGroupLayout) {
    let label = Some(name);
    let entries: Vec<_> = inputs.iter().zip(0..).map(|(input, n)| input.layout_entry(n)).collect();
    let group = device
        .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
    let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        label,
        bind_group_layouts: &[Some(&group)],
        immediate_size: 0,
    });
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&layout),
        module,
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: checked,
            ..Default::default()
        },
        cache: None,
    });
    (pipeline, group)
}

/// Also turns a panic inside the compiler into an error.
fn on_large_stack(build: impl FnOnce() -> DeviceResult<Pipeline> + Send) -> DeviceResult<Pipeline> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
        match builder.spawn_scoped(scope, build).map(|thread| thread.join()) {
            Ok(Ok(built)) => built,
            Ok(Err(_)) => Err(failed("wgpu's shader compiler failed internally".into())),
            Err(error) => Err(failed(format!("no thread to compile on: {error}"))),
        }
    })
}

fn failed(message: String) -> DeviceError {
    DeviceError::new(DeviceErrorKind::Compile, message)
}
