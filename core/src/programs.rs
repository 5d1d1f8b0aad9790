//! The cache of compiled kernels.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::fence;
use std::sync::{Arc, Weak};

use crate::disk_cache::{self, DiskCache};
use crate::driver::Driver;
use crate::error::Setback;
use crate::queue::{Deferred, Queues};
use crate::stats::Counter;
use crate::sync::Mutex;
use crate::vendor::{Code, DeviceError, Handle};
use crate::{DeviceInfo, Language, Options, Result, process};

/// How many programs are kept after their last kernel has gone, in case it is made again.
const MOST_UNCLAIMED: usize = 64;
/// What a program counts as while it waits to be freed. Drivers take up to 3 MiB for a small one.
const PROGRAM_BYTES: usize = 4 << 20;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    language: Language,
    text: String,
    entry_point: String,
    constants: Vec<(String, u64)>,
    checked: bool,
    binary: Option<Arc<[u8]>>,
}

struct Entry {
    program: Arc<Handle>,
    /// Cloned by each [`Compiled`], to count them.
    claims: Arc<()>,
    /// The value of [`Cache::clock`] when it was last asked for.
    asked: u64,
}

#[derive(Default)]
struct Cache {
    entries: HashMap<Key, Entry>,
    clock: u64,
}

/// Programs by their source, so that a kernel which is made again is not compiled again.
#[derive(Default)]
pub(crate) struct Programs {
    cache: Mutex<Cache>,
    /// Those that have left the cache, and whose launches may not have finished.
    evicted: Deferred<Arc<Handle>>,
    /// With the device and its driver, as words for each key.
    disk: Option<(DiskCache, String)>,
    pub(crate) compilations: Counter,
    pub(crate) disk_hits: Counter,
}

/// A kernel's claim on a program, which lasts while both the claim and the context do. The context
/// owns the program, so that a kernel does not keep a device open.
#[derive(Clone)]
pub(crate) struct Compiled {
    program: Weak<Handle>,
    _claim: Arc<()>,
}

impl Compiled {
    #[inline]
    pub(crate) fn program(&self) -> Option<Arc<Handle>> {
        self.program.upgrade()
    }
}

impl Cache {
    fn claim(&mut self, key: &Key) -> Option<Compiled> {
        let entry = self.entries.get_mut(key)?;
        self.clock += 1;
        Some(entry.claim(self.clock))
    }

    /// Keeps the program that is there, if another thread has just compiled the same.
    fn insert(&mut self, key: Key, program: Handle) -> Compiled {
        self.clock += 1;
        let entry = Entry { program: Arc::new(program), claims: Arc::default(), asked: 0 };
        self.entries.entry(key).or_insert(entry).claim(self.clock)
    }

    /// Removes the unclaimed programs, but for the `keep` that were asked for last.
    fn evict(&mut self, keep: usize) -> Vec<Arc<Handle>> {
        let unclaimed = self.entries.values().filter(|entry| entry.is_unclaimed());
        let mut times: Vec<_> = unclaimed.map(|entry| entry.asked).collect();
        times.sort_unstable();
        let Some(&last) = times.iter().rev().nth(keep) else { return Vec::new() };
        let old = self.entries.extract_if(|_, entry| entry.is_unclaimed() && entry.asked <= last);
        old.map(|(_, entry)| entry.program).collect()
    }
}

impl Entry {
    fn claim(&mut self, now: u64) -> Compiled {
        self.asked = now;
        Compiled { program: Arc::downgrade(&self.program), _claim: self.claims.clone() }
    }

    fn is_unclaimed(&self) -> bool {
        Arc::strong_count(&self.claims) == 1
    }
}

impl Programs {
    pub(crate) fn new(info: &DeviceInfo, options: &Options) -> Self {
        let device = format!("{:?}", [&info.backend, &info.name, &info.driver]);
        Self { disk: DiskCache::new(options).map(|disk| (disk, device)), ..Self::default() }
    }

    /// Frees all but `keep` unclaimed programs, each once the work queued so far has finished.
    fn shrink(&self, queues: &Queues, keep: usize) -> Result<()> {
        let evicted = self.cache.lock().evict(keep);
        // Pairs with the drop of the last claim, so that the tickets cover that kernel's launches.
        fence(Acquire);
        for program in evicted {
            self.evicted.push(program, PROGRAM_BYTES, queues.all_work());
        }
        self.evicted.take_polled(queues).map(drop)
    }

    /// Frees every program that no kernel claims.
    pub(crate) fn trim(&self, queues: &Queues) -> Result<()> {
        self.shrink(queues, 0)
    }

    /// Frees the evicted programs whose work is known to have finished.
    pub(crate) fn collect(&self, queues: &Queues) {
        self.evicted.take_passed(queues);
    }

    /// The program for `code`, which the driver is asked to compile only if it is not here.
    ///
    /// # Safety
    /// A `binary` is one that the driver can safely be given in that language.
    pub(crate) unsafe fn get(
        &self,
        queues: &Queues,
        code: &Code<'_>,
        binary: Option<&Arc<[u8]>>,
    ) -> Result<Compiled, Setback<DeviceError>> {
        let key = Key {
            language: code.language.clone(),
            text: code.text.into(),
            entry_point: code.entry_point.into(),
            constants: code
                .constants
                .iter()
                .map(|(id, value)| (id.clone(), value.to_bits()))
                .collect(),
            checked: code.checked,
            binary: binary.cloned(),
        };
        if let Some(compiled) = self.cache.lock().claim(&key) {
            return Ok(compiled);
        }
        self.shrink(queues, MOST_UNCLAIMED)?;
        let program = match binary {
            // SAFETY: the caller vouches for it.
            Some(binary) => unsafe { load(&queues.driver, code, binary) },
            None => self.load_or_compile(&queues.driver, code),
        };
        process::watch_again();
        Ok(self.cache.lock().insert(key, program?))
    }

    fn load_or_compile(
        &self,
        driver: &Driver,
        code: &Code<'_>,
    ) -> Result<Handle, Setback<DeviceError>> {
        let entry = self.disk.as_ref().and_then(|(disk, device)| {
            let compiler = driver.query(|device| device.describe_compiler(code))??;
            Some((disk, disk_cache::Key::of(&[device, &compiler, &format!("{code:?}")])))
        });
        if let Some(binary) = entry.as_ref().and_then(|(disk, key)| disk.read(key)) {
            // SAFETY: its hash shows that it is what this driver gave for this code.
            match unsafe { load(driver, code, &binary) } {
                Err(Setback::Refused(_)) => {}
                loaded => return loaded.inspect(|_| self.disk_hits.add(1)),
            }
        }
        let program = driver.attempt("compiling", |device| device.compile(code))?;
        self.compilations.add(1);
        if let Some((disk, key)) = entry
            && let Ok(binary) =
                driver.attempt("saving a kernel", |device| device.save_binary(&program))
        {
            disk.write(&key, &binary);
        }
        Ok(program)
    }
}

/// # Safety
/// As for [`Programs::get`].
unsafe fn load(
    driver: &Driver,
    code: &Code<'_>,
    binary: &[u8],
) -> Result<Handle, Setback<DeviceError>> {
    // SAFETY: the contracts are the same.
    driver.attempt("loading a kernel", |device| unsafe { device.load_binary(code, binary) })
}
