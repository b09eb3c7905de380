//! The sites of all that is not MPI: file calls, marks and parallel regions.

use rankle_mpi::loaded::Object;
use rankle_trace::format::definitions::Definition;
use rankle_trace::{SiteKind, Source};
use rustc_hash::FxHashMap;

use super::{address_in, python, stack};
use crate::Caller;
use crate::lane::Lane;
use crate::recording::Recording;
use crate::trouble::lock;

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

/// What is called. Among those that a thread looks up by address, each has a number of its own.
#[derive(Clone, Copy)]
pub struct Callee {
    pub number: usize,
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
    let sites = &mut *lock(&recording.sites);
    *sites.others.entry((place, role, call.into())).or_insert_with(|| {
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
    code: FxHashMap<usize, Code>,
    /// By the user's return address and the callee's number.
    sites: FxHashMap<(usize, usize), u32>,
    /// By all that tells marks apart.
    pub marks: FxHashMap<Box<[u8]>, u32>,
    pub mark_key: Vec<u8>,
    stack: Option<Box<stack::Walker>>,
    python: python::Lines,
}

impl Places {
    /// The site of a file call, if finding it takes no allocation and no lock.
    #[inline]
    pub fn known_site(&mut self, caller: &Caller, callee: Callee) -> Option<u32> {
        self.sites.get(&(caller.return_address, callee.number)).copied().or_else(|| {
            (self.code.get(&caller.return_address)? == &Code::Runtime).then_some(())?;
            let user = self.stack.as_mut()?.find_by_rules(caller, false, &mut |address| {
                (self.code.get(&address) != Some(&Code::Runtime)).then_some(address)
            })?;
            self.sites.get(&(user, callee.number)).copied()
        })
    }

    /// The site of a file call.
    #[cold]
    pub fn learn_site(&mut self, caller: &Caller, callee: Callee, lane: &mut Lane) -> u32 {
        let (address, recording) = (self.user_address(caller), lane.recording);
        if self.code.get(&address) != Some(&Code::Interpreter) {
            return self.site_of_address(address, callee, lane);
        }
        let site_of = |place| site_at(place, callee.role, callee.name, recording);
        let line = self.python.file_site(callee.number, |it| site_of(Place::Source(it)));
        // Under a number of its own, so that the interpreter is asked again next time.
        let fallback = Callee { number: !callee.number, ..callee };
        line.unwrap_or_else(|| self.site_of_address(address, fallback, lane))
    }

    pub fn site_of_address(&mut self, address: usize, callee: Callee, lane: &mut Lane) -> u32 {
        *self.sites.entry((address, callee.number)).or_insert_with(|| {
            let start_ticks = lane.recording.clock.ticks();
            let site = site_at(Place::Code(address), callee.role, callee.name, lane.recording);
            lane.charge_slow_step(start_ticks);
            site
        })
    }

    /// The first return address outside the runtimes, or else the caller's.
    pub fn user_address(&mut self, caller: &Caller) -> usize {
        let mut outside = |address| {
            let code = self.code.entry(address).or_insert_with(|| classify(address));
            (*code != Code::Runtime).then_some(address)
        };
        outside(caller.return_address)
            .or_else(|| self.stack.get_or_insert_default().find(caller, outside))
            .unwrap_or(caller.return_address)
    }
}
