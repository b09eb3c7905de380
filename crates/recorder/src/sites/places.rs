//! The sites of all that is not MPI: file calls, marks and parallel regions.

use rankle_mpi::loaded::Object;
use rankle_trace::format::definitions::Definition;
use rankle_trace::{SiteKind, Source};
use rustc_hash::FxHashMap;

use super::{address_in, python, stack};
use crate::lane::Lane;
use crate::recording::Recording;
use crate::trouble::lock;
use crate::{Caller, unloading};

/// The starts of the file names of libraries that only pass the user's calls on.
const RUNTIMES: &[&str] =
    &["librankle", "libgfortran", "libstdc++", "libc++", "libifcore", "libflang", "libnvf"];

/// What kind of code an address lies in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Code {
    User,
    Runtime,
    /// Python, or one of its extensions.
    Interpreter,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Place {
    /// A return address.
    Code(usize),
    Source(Source),
}

/// What tells sites apart: the place, the path and build id of the library there, and the call.
pub type Identity = (Place, Option<(String, Option<String>)>, SiteKind, String);

/// Tells apart the calls that a thread looks up by address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CalleeId {
    /// The file function with this index.
    File(usize),
    /// The same where Python could not tell its line. It is asked again next time.
    FileWithoutLine(usize),
    RegionBegin,
    RegionEnd,
}

/// What is called.
#[derive(Clone, Copy)]
pub struct Callee {
    pub id: CalleeId,
    pub role: SiteKind,
    pub name: &'static str,
}

/// The process's one site for this call from this place.
pub fn site_at(place: Place, role: SiteKind, call: &str, recording: &Recording) -> u32 {
    let (address, source) = match &place {
        // The loader has locks of its own, so it is asked without ours.
        Place::Code(at) => (Object::containing(*at).map(|it| address_in(&it, *at)), None),
        Place::Source(source) => (None, Some(source.clone())),
    };
    let library = address.as_ref().map(|it| (it.module.clone(), it.build_id.clone()));
    let sites = &mut *lock(&recording.sites);
    *sites.others.entry((place, library, role, call.into())).or_insert_with(|| {
        sites.count += 1;
        let (id, call) = (sites.count, call.into());
        recording.store.define(&Definition::Site { id, role, call, address, source });
        id
    })
}

fn classify(address: usize) -> Code {
    let Some(object) = Object::containing(address) else { return Code::User };
    let module = address_in(&object, address).module;
    let name = module.rsplit('/').next().unwrap_or_default();
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    if object.contains(classify as *const () as usize) || starts_with_any(RUNTIMES) {
        Code::Runtime
    } else if starts_with_any(&["python3", "libpython3"]) || name.contains(".cpython-") {
        Code::Interpreter
    } else {
        Code::User
    }
}

/// What one thread has learnt of the code that calls it.
#[derive(Default)]
pub struct Places {
    /// The count of unloaded libraries for which the addresses here hold.
    valid_at: u64,
    code: FxHashMap<usize, Code>,
    /// By the user's return address.
    sites: FxHashMap<(usize, CalleeId), u32>,
    /// By all that tells marks apart.
    pub marks: FxHashMap<Box<[u8]>, u32>,
    pub mark_key: Vec<u8>,
    stack: Option<Box<stack::Walker>>,
    python: python::Lines,
}

impl Places {
    #[inline]
    fn forget_unloaded(&mut self) {
        let unloaded = unloading::count();
        if std::mem::replace(&mut self.valid_at, unloaded) != unloaded {
            self.code.clear();
            self.sites.clear();
            self.marks.clear();
            self.stack = None;
        }
    }

    /// The site of a file call, if finding it takes no allocation and no lock.
    #[inline(always)]
    pub fn known_site(&mut self, caller: &Caller, callee: Callee) -> Option<u32> {
        (self.valid_at == unloading::count()).then_some(())?;
        self.sites.get(&(caller.return_address, callee.id)).copied().or_else(|| {
            (self.code.get(&caller.return_address)? == &Code::Runtime).then_some(())?;
            let user = self.stack.as_mut()?.find_by_rules(caller, false, &mut |address| {
                (self.code.get(&address) != Some(&Code::Runtime)).then_some(address)
            })?;
            self.sites.get(&(user, callee.id)).copied()
        })
    }

    /// The site of a file call.
    #[cold]
    pub fn learn_site(&mut self, caller: &Caller, callee: Callee, lane: &mut Lane) -> u32 {
        let (address, recording) = (self.user_address(caller), lane.recording);
        let (Some(Code::Interpreter), CalleeId::File(function)) =
            (self.code.get(&address), callee.id)
        else {
            return self.site_of_address(address, callee, lane);
        };
        let site_of = |place| site_at(place, callee.role, callee.name, recording);
        let line = self.python.file_site(function, |it| site_of(Place::Source(it)));
        let fallback = Callee { id: CalleeId::FileWithoutLine(function), ..callee };
        line.unwrap_or_else(|| self.site_of_address(address, fallback, lane))
    }

    pub fn site_of_address(&mut self, address: usize, callee: Callee, lane: &mut Lane) -> u32 {
        self.forget_unloaded();
        *self.sites.entry((address, callee.id)).or_insert_with(|| {
            let start_ticks = lane.recording.clock.ticks();
            let site = site_at(Place::Code(address), callee.role, callee.name, lane.recording);
            lane.charge_slow_step(start_ticks);
            site
        })
    }

    /// The first return address outside the runtimes, or else the caller's.
    pub fn user_address(&mut self, caller: &Caller) -> usize {
        self.forget_unloaded();
        let mut outside = |address| {
            let code = self.code.entry(address).or_insert_with(|| classify(address));
            (*code != Code::Runtime).then_some(address)
        };
        outside(caller.return_address)
            .or_else(|| self.stack.get_or_insert_default().find(caller, outside))
            .unwrap_or(caller.return_address)
    }
}
