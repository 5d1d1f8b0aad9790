//! A kernel: one name, and a version for each language that its author wrote.

use std::fmt;
use std::sync::{Arc, OnceLock};

use polydev_wgsl::Shader;

use super::on_host::Interpreted;
use super::route::Routes;
use crate::vendor::HostFunction;
use crate::{Capabilities, Capability, Error, HostCall, Language, Result};

/// One name, and a version for each language that its author wrote. All take the same arguments.
///
/// A device runs the version in its own language if there is one, else the WGSL, translated if need
/// be. Where it can run neither, the host runs the closure, or else the WGSL. A version is compiled
/// at its first launch, or by [`Context::prepare`](crate::Context::prepare).
///
/// ```
/// use polydev::{Kernel, SyncedMemory};
///
/// let scale = Kernel::new("scale")
///     .wgsl("
///         @group(0) @binding(0) var<storage, read_write> x: array<f32>;
///         @group(0) @binding(1) var<uniform> factor: f32;
///         @compute @workgroup_size(64)
///         fn main(@builtin(global_invocation_id) id: vec3u) {
///             if id.x < arrayLength(&x) { x[id.x] *= factor; }
///         }")
///     .host(|call| {
///         let factor: f32 = call.scalar(1)?;
///         call.write::<f32>(0)?.iter_mut().for_each(|x| *x *= factor);
///         Ok(())
///     });
///
/// let ctx = polydev::open_default()?;
/// let mut x = SyncedMemory::from_slice(&ctx, &[1.0f32, 2.0])?;
/// ctx.launch(&scale).read_write(&mut x).scalar(3.0f32).run(2)?;
/// assert_eq!(x.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), polydev::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Kernel {
    name: String,
    sources: Vec<(Language, Arc<str>)>,
    pub(super) binaries: Vec<(Language, Arc<[u8]>)>,
    pub(super) host: Option<HostFunction>,
    /// Whether its WGSL is compiled with checks.
    pub(super) checked: bool,
    pub(super) is_device_only: bool,
    pub(super) entry_point: Option<String>,
    pub(super) constants: Vec<(String, f64)>,
    pub(super) workgroup: Option<[u32; 3]>,
    pub(super) required: Capabilities,
    shader: OnceLock<Option<Result<Arc<Shader>>>>,
    pub(super) interpreted: Interpreted,
    pub(super) routes: Routes,
}

impl Kernel {
    /// A kernel with no version yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            sources: Vec::new(),
            binaries: Vec::new(),
            host: None,
            checked: true,
            is_device_only: false,
            entry_point: None,
            constants: Vec::new(),
            workgroup: None,
            required: Capabilities::default(),
            shader: OnceLock::new(),
            interpreted: Interpreted::default(),
            routes: Routes::default(),
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Adds a compute shader. The arguments go to its bindings in the order of group and number,
    /// and scalars to its uniforms. The grid is rounded up to whole workgroups.
    pub fn wgsl(self, source: impl AsRef<str>) -> Self {
        self.with_source(Language::WGSL, source.as_ref())
    }

    /// As [`wgsl`](Self::wgsl), but compiled with no checks on indices, and with workgroup memory
    /// left as it is found. That makes it as fast as the same code in the driver's own language.
    ///
    /// # Safety
    /// In every launch, by every invocation of the rounded grid, every index is in range, every loop
    /// ends, and workgroup memory is written before it is read.
    pub unsafe fn wgsl_unchecked(self, source: impl AsRef<str>) -> Self {
        Self { checked: false, ..self.wgsl(source) }
    }

    /// Never runs its WGSL on the host. A launch that the device cannot take then fails with
    /// [`Error::Unsupported`], for a framework that has better CPU code of its own.
    pub fn device_only(self) -> Self {
        self.changed(|kernel| kernel.is_device_only = true)
    }

    /// Adds the host version, which is called once for the whole grid.
    pub fn host(self, run: impl Fn(&HostCall<'_>) -> Result<()> + Send + Sync + 'static) -> Self {
        self.changed(|kernel| kernel.host = Some(HostFunction(Arc::new(run))))
    }

    /// Adds a version in a driver's own language. It takes a pointer for each memory argument and
    /// a value for each scalar. Exactly the grid is run, unless a
    /// [`workgroup_size`](Self::workgroup_size) rounds it up.
    ///
    /// # Safety
    /// Nothing checks such code. In every launch, it must take the arguments that are given, stay
    /// within them, and write only those that are given for writing.
    pub unsafe fn source(self, language: Language, source: impl AsRef<str>) -> Self {
        self.with_source(language, source.as_ref())
    }

    /// Adds a version that is compiled already, such as a [cubin](Language::CUBIN). It is tried before
    /// any source, and passed over by a device that it was not made for.
    ///
    /// # Safety
    /// As for [`source`](Self::source). The bytes are also a well-formed binary in that language,
    /// since drivers do not check them.
    pub unsafe fn binary(self, language: Language, binary: impl AsRef<[u8]>) -> Self {
        self.changed(|kernel| {
            kernel.binaries.retain(|(known, _)| *known != language);
            kernel.binaries.push((language, binary.as_ref().into()));
        })
    }

    /// Adds CUDA C, whose entry point is `extern "C" __global__`.
    ///
    /// # Safety
    /// As for [`source`](Self::source).
    pub unsafe fn cuda_c(self, source: impl AsRef<str>) -> Self {
        self.with_source(Language::CUDA_C, source.as_ref())
    }

    /// Adds OpenCL C.
    ///
    /// # Safety
    /// As for [`source`](Self::source).
    pub unsafe fn opencl_c(self, source: impl AsRef<str>) -> Self {
        self.with_source(Language::OPENCL_C, source.as_ref())
    }

    /// Names the function to launch, where that is not the kernel's name or a shader's only one.
    pub fn entry_point(self, name: impl Into<String>) -> Self {
        self.changed(|kernel| kernel.entry_point = Some(name.into()))
    }

    /// Sets one of the shader's `override` constants, by its name or id.
    pub fn constant(self, name: impl Into<String>, value: impl Into<f64>) -> Self {
        let name = name.into();
        self.changed(|kernel| {
            kernel.constants.retain(|(known, _)| *known != name);
            kernel.constants.push((name, value.into()));
        })
    }

    /// Sets the workgroup size of the versions in a driver's own language. A shader states its own.
    pub fn workgroup_size(self, size: [u32; 3]) -> Self {
        self.changed(|kernel| kernel.workgroup = Some(size))
    }

    /// Says that a device needs `capability` to run it. What a shader needs is read from the shader.
    pub fn requires(self, capability: Capability) -> Self {
        self.changed(|kernel| kernel.required.set(capability, true))
    }

    fn with_source(self, language: Language, source: &str) -> Self {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        self.changed(|kernel| {
            kernel.checked |= language == Language::WGSL;
            kernel.sources.retain(|(known, _)| *known != language);
            kernel.sources.push((language, source.into()));
        })
    }

    fn changed(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        let (shader, interpreted, routes) = Default::default();
        Self { shader, interpreted, routes, ..self }
    }

    pub(super) fn source_in(&self, language: &Language) -> Option<&str> {
        self.sources.iter().find(|(known, _)| known == language).map(|(_, source)| &**source)
    }

    /// The parsed WGSL, if there is any.
    #[inline]
    pub(super) fn shader(&self) -> Result<Option<&Shader>> {
        let parsed = self.shader.get_or_init(|| Some(self.parse(self.source_in(&Language::WGSL)?)));
        parsed.as_ref().map(|parsed| parsed.as_deref().map_err(Error::clone)).transpose()
    }

    fn parse(&self, source: &str) -> Result<Arc<Shader>> {
        let parse = |entry_point| Shader::parse(source, entry_point, &self.constants);
        let shader = match self.entry_point.as_deref() {
            None => parse(None).or_else(|error| parse(Some(&self.name)).map_err(|_| error)),
            named => parse(named),
        };
        shader.map(Arc::new).map_err(|error| self.compile_error(error.to_string()))
    }

    pub(super) fn compile_error(&self, message: String) -> Error {
        Error::Compile { kernel: self.name.clone(), message }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let languages = self.sources.iter().map(|(language, _)| language.name());
        let languages = languages.chain(self.binaries.iter().map(|(language, _)| language.name()));
        let languages: Vec<_> = languages.chain(self.host.as_ref().map(|_| "host")).collect();
        write!(f, "Kernel({:?} in {languages:?})", self.name)
    }
}
