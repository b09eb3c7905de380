//! Finds the place in the user's code that made a call.
//!
//! Mostly that is the return address. From Fortran it lies in the MPI's binding library, and the
//! stack is unwound past that. From Python the interpreter is asked.

mod places;
mod python;
mod stack;

use std::path::Path;

use rankle_mpi::loaded::Object;
use rankle_mpi::table::{functions, symbols};
use rankle_trace::format::definitions::Definition;
use rankle_trace::{Address, SiteKind, Source};
use rustc_hash::FxHashMap;

use crate::Caller;
use crate::lane::Lane;
use crate::recording::Recording;
use crate::trouble::lock;
pub use places::{Callee, CalleeId, Place, Places, site_at};

/// The starts of the file names of language bindings that call the C functions.
const BINDINGS: &[&str] = &[
    "libmpi_mpifh",
    "libmpi_usempi",
    "libmpi_cxx",
    "libmpifort",
    "libmpicxx",
    "libmpichfort",
    "libmpichcxx",
    "libmpichf90",
    "libfmpich",
    "libmpi_ibm_mpifh",
    "libmpi_ibm_usempi",
];

/// What kind of code an address lies in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// The user's, with its site.
    User(u32),
    /// A language binding's, or the agent's own.
    Binding,
    /// mpi4py's, with the site to use if the interpreter cannot be asked.
    Python(u32),
}

/// An address, and the index of the function called from there.
type Key = (usize, usize);

/// The sites of the whole process.
#[derive(Default)]
pub struct Sites {
    origins: FxHashMap<Key, Origin>,
    sources: FxHashMap<(Source, usize), u32>,
    others: FxHashMap<places::Identity, u32>,
    count: u32,
}

impl Sites {
    fn define(
        &mut self,
        function: usize,
        address: Option<Address>,
        source: Option<Source>,
        recording: &Recording,
    ) -> u32 {
        self.count += 1;
        let call = functions()[function].name.clone();
        recording.store.define(&Definition::Site {
            id: self.count,
            role: SiteKind::Mpi,
            call,
            address,
            source,
        });
        self.count
    }

    fn of_source(&mut self, source: Source, function: usize, recording: &Recording) -> u32 {
        if let Some(&site) = self.sources.get(&(source.clone(), function)) {
            return site;
        }
        let site = self.define(function, None, Some(source.clone()), recording);
        self.sources.insert((source, function), site);
        site
    }
}

/// `address` must be that of code which this thread is running.
fn address_in(object: &Object, address: usize) -> Address {
    let path = object.path.to_string_lossy();
    let path = Path::new(if path.is_empty() { "/proc/self/exe" } else { &path });
    Address {
        module: path.canonicalize().unwrap_or(path.into()).to_string_lossy().into_owned(),
        // SAFETY: Its code is running, so it is loaded.
        build_id: unsafe { object.build_id() },
        offset: address.wrapping_sub(object.bias) as u64,
    }
}

fn classify(key @ (address, function): Key, recording: &Recording) -> Origin {
    if let Some(&origin) = lock(&recording.sites).origins.get(&key) {
        return origin;
    }
    // The loader has locks of its own, so it is asked without ours.
    let object = Object::containing(address);
    let path = object.as_ref().map(|object| object.path.to_string_lossy()).unwrap_or_default();
    let file_name = path.rsplit('/').next().unwrap_or_default();
    let is_own = object.as_ref().is_some_and(|it| it.contains(classify as *const () as usize));
    let is_binding = is_own || BINDINGS.iter().any(|start| file_name.starts_with(start));
    let address = object.as_ref().filter(|_| !is_binding).map(|it| address_in(it, address));

    let mut sites = lock(&recording.sites);
    let origin = match sites.origins.get(&key) {
        Some(&origin) => origin,
        None if is_binding => Origin::Binding,
        None if path.contains("/mpi4py/") => {
            Origin::Python(sites.define(function, address, None, recording))
        }
        None => Origin::User(sites.define(function, address, None, recording)),
    };
    sites.origins.insert(key, origin);
    origin
}

/// The origins that one thread has met, by address and symbol. It takes no lock for those.
struct Origins {
    /// One place for each hash, in front of the map.
    latest: [((usize, usize), Origin); 256],
    all: FxHashMap<(usize, usize), Origin>,
}

impl Default for Origins {
    fn default() -> Self {
        Self { latest: [((0, usize::MAX), Origin::Binding); 256], all: FxHashMap::default() }
    }
}

impl Origins {
    #[inline(always)]
    fn of(&mut self, address: usize, symbol: usize, lane: &mut Lane) -> Origin {
        let place = (address ^ address >> 8 ^ symbol) % self.latest.len();
        if self.latest[place].0 != (address, symbol) {
            self.latest[place] = ((address, symbol), self.look_up(address, symbol, lane));
        }
        self.latest[place].1
    }

    #[cold]
    fn look_up(&mut self, address: usize, symbol: usize, lane: &mut Lane) -> Origin {
        *self.all.entry((address, symbol)).or_insert_with(|| {
            let start_ticks = lane.recording.clock.ticks();
            let origin = classify((address, symbols()[symbol].function_index), lane.recording);
            lane.charge_slow_step(start_ticks);
            origin
        })
    }
}

/// One thread's way to sites.
#[derive(Default)]
pub struct SiteFinder {
    origins: Origins,
    stack: Option<Box<stack::Walker>>,
    python: python::Lines,
}

impl SiteFinder {
    /// The site of a call to the symbol with this index.
    #[inline(always)]
    pub fn site(&mut self, caller: &Caller, symbol: usize, lane: &mut Lane) -> u32 {
        match self.origins.of(caller.return_address, symbol, lane) {
            Origin::User(site) => site,
            origin => self.indirect_site(origin, *caller, symbol, lane),
        }
    }

    #[inline(never)]
    fn indirect_site(
        &mut self,
        origin: Origin,
        caller: Caller,
        symbol: usize,
        lane: &mut Lane,
    ) -> u32 {
        let mut found = Some(origin);
        if origin == Origin::Binding {
            found = self.stack.get_or_insert_default().find(&caller, |address| {
                Some(self.origins.of(address, symbol, lane)).filter(|it| *it != Origin::Binding)
            });
        }
        let (function, recording) = (symbols()[symbol].function_index, lane.recording);
        let site_of = |source| lock(&recording.sites).of_source(source, function, recording);
        match found {
            Some(Origin::User(site)) => site,
            Some(Origin::Python(site)) => self.python.site(function, site_of).unwrap_or(site),
            _ => site_of(Source::default()),
        }
    }
}
