//! Turns a sample into the numbers of its frames, through `.eh_frame`.

use std::time::{Duration, Instant};

use framehop::{FrameAddress, Module, Unwinder as _};
use rankle_trace::format::definitions::Definition;
use rankle_trace::{FrameId, IN_MPI};
use rustc_hash::FxHashMap;

use super::modules::{self, Mapping};
use super::ring::Sample;
use crate::store::Store;
use crate::{arch, unloading};

const MAX_TABLES_BYTES: usize = 256 << 20;
/// Further places are unknown.
const MAX_PLACES: usize = 1 << 18;
/// A wrong return address is in no mapping either, and must not have them read again each time.
const SEARCH_PAUSE: Duration = Duration::from_secs(1);

/// The first modules, which each have one frame of the same number.
const WORDS: [&str; 3] = ["[unknown]", IN_MPI, "[Rankle]"];
const UNKNOWN: Place = (0, 0);
const MPI: Place = (1, 0);
const AGENT: Place = (2, 0);

/// A module's number, and an address in its file.
type Place = (u32, u64);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Owner {
    Agent,
    OpenMp,
    CLibrary,
    Other,
}

#[derive(Clone, Copy)]
struct Code {
    module: u32,
    /// Code without a file is one place.
    bias: Option<u64>,
    owner: Owner,
    has_tables: bool,
}

pub struct Stacks {
    store: &'static Store,
    depth: usize,
    unwinder: arch::Unwinder<Box<[u8]>>,
    cache: arch::UnwindCache,
    /// Each is looked into when a sample first meets it.
    mappings: Vec<(Mapping, Option<Code>)>,
    searched: Option<Instant>,
    unloaded: u64,
    table_room_bytes: usize,
    modules: FxHashMap<(String, Option<String>), u32>,
    places: FxHashMap<Place, FrameId>,
    walk: Vec<(Owner, Place)>,
}

impl Stacks {
    pub fn new(store: &'static Store, depth: u32) -> Self {
        let mut stacks = Self {
            store,
            depth: depth as usize,
            unwinder: arch::Unwinder::new(),
            cache: arch::UnwindCache::new(),
            mappings: Vec::new(),
            searched: None,
            unloaded: unloading::count(),
            table_room_bytes: MAX_TABLES_BYTES,
            modules: FxHashMap::default(),
            places: FxHashMap::default(),
            walk: Vec::new(),
        };
        WORDS.iter().for_each(|word| _ = stacks.module(word, None));
        stacks.numbers_of([UNKNOWN, MPI, AGENT].into_iter(), &mut Vec::new());
        stacks
    }

    /// The innermost first.
    pub fn frames(&mut self, sample: &Sample, frames: &mut Vec<FrameId>) {
        if std::mem::replace(&mut self.unloaded, unloading::count()) != self.unloaded {
            self.search();
        }
        let mut walk = std::mem::take(&mut self.walk);
        walk.clear();
        self.unwind(sample, &mut walk);
        walk.extend(walk.is_empty().then_some((Owner::Other, UNKNOWN)));
        hide_the_agent(&mut walk);
        self.numbers_of(walk.iter().take(self.depth).map(|frame| frame.1), frames);
        self.walk = walk;
    }

    fn unwind(&mut self, sample: &Sample, walk: &mut Vec<(Owner, Place)>) -> Option<()> {
        let mut state = sample.stack.and_then(|copy| {
            Some((copy, arch::sampled_registers(sample.instruction, |at| copy.register(at))?))
        });
        let mut frame = FrameAddress::InstructionPointer(sample.instruction);
        // Beyond the depth that is kept, since only the agent's frames tell that it is in MPI.
        while walk.len() < 2 * super::MAX_STACK_DEPTH as usize {
            let address = frame.address_for_lookup();
            let code = self.code_at(address, walk.is_empty())?;
            let offset = code.bias.map_or(0, |bias| address.wrapping_sub(bias));
            walk.push((code.owner, (code.module, offset)));
            let (copy, (registers, stack_pointer)) = state.as_mut().filter(|_| code.has_tables)?;
            let mut read = |at: u64| copy.word(at.wrapping_sub(*stack_pointer)).ok_or(());
            let caller = self.unwinder.unwind_frame(frame, registers, &mut self.cache, &mut read);
            frame = FrameAddress::from_return_address(caller.ok()??)?;
        }
        Some(())
    }

    fn code_at(&mut self, address: u64, is_surely_code: bool) -> Option<Code> {
        let at = self.mapping_at(address).or_else(|| {
            let is_due =
                is_surely_code || self.searched.is_none_or(|it| it.elapsed() > SEARCH_PAUSE);
            is_due.then(|| self.search())?;
            self.mapping_at(address)
        })?;
        if self.mappings[at].1.is_none() {
            self.mappings[at].1 = Some(self.look_into(self.mappings[at].0.clone()));
        }
        self.mappings[at].1
    }

    fn mapping_at(&self, address: u64) -> Option<usize> {
        let at = self.mappings.partition_point(|(mapping, _)| mapping.range.end <= address);
        self.mappings.get(at)?.0.range.contains(&address).then_some(at)
    }

    fn search(&mut self) {
        let mut before = std::mem::take(&mut self.mappings);
        before.retain(|(_, code)| code.is_some());
        self.mappings.extend(modules::mappings().into_iter().map(|mapping| {
            let known = before.iter().position(|(it, _)| *it == mapping);
            (mapping, known.and_then(|at| before.swap_remove(at).1))
        }));
        before.iter().for_each(|(gone, _)| self.unwinder.remove_module(gone.range.start));
        self.searched = Some(Instant::now());
    }

    fn look_into(&mut self, mapping: Mapping) -> Code {
        let name = mapping.path.rsplit('/').next().unwrap_or_default();
        let starts_with_any = |starts: &[&str]| starts.iter().any(|it| name.starts_with(it));
        let owner = match () {
            _ if mapping.range.contains(&(hide_the_agent as *const () as u64)) => Owner::Agent,
            _ if starts_with_any(&["libgomp", "libomp", "libiomp"]) => Owner::OpenMp,
            _ if starts_with_any(&["libc.", "libc-", "libpthread"]) => Owner::CLibrary,
            _ => Owner::Other,
        };
        let Some(image) = mapping.image(&mut self.table_room_bytes) else {
            // Without its headers, its addresses could not be named.
            let is_word = mapping.path.starts_with('[');
            let word = if is_word { mapping.path.clone() } else { format!("[{name}]") };
            return Code { module: self.module(&word, None), bias: None, owner, has_tables: false };
        };
        let has_tables = image.tables.is_some();
        if let Some(tables) = image.tables {
            self.unwinder.add_module(Module::new(String::new(), mapping.range, image.bias, tables));
        }
        let bias = mapping.path.starts_with('/').then_some(image.bias);
        Code { module: self.module(&mapping.path, image.build_id), bias, owner, has_tables }
    }

    fn module(&mut self, path: &str, build_id: Option<String>) -> u32 {
        let id = self.modules.len() as u32;
        *self.modules.entry((path.into(), build_id.clone())).or_insert_with(|| {
            self.store.define(&Definition::Module { id, path: path.into(), build_id });
            id
        })
    }

    fn numbers_of(&mut self, all: impl Iterator<Item = Place>, frames: &mut Vec<FrameId>) {
        let (first, mut places) = (self.places.len() as u32, Vec::new());
        frames.clear();
        for place in all {
            let next = self.places.len();
            let has_room = next < MAX_PLACES || self.places.contains_key(&place);
            let place = if has_room { place } else { UNKNOWN };
            frames.push(*self.places.entry(place).or_insert_with(|| {
                places.push(place);
                FrameId(next as u32)
            }));
        }
        if !places.is_empty() {
            self.store.define(&Definition::Frames { first, places });
        }
    }
}

/// Takes the agent's frames out. Where it passes a call on to MPI, one frame stands for the rest.
fn hide_the_agent(walk: &mut Vec<(Owner, Place)>) {
    let is_agent = |frame: &(Owner, Place)| frame.0 == Owner::Agent;
    let mut end = walk.len();
    while let Some(outermost) = walk[..end].iter().rposition(is_agent) {
        let callee = walk[..outermost].iter().rposition(|it| !is_agent(it));
        let is_body = walk.get(outermost + 1).is_some_and(|caller| caller.0 == Owner::OpenMp);
        match callee {
            Some(callee) if is_body || walk[callee].0 != Owner::Other => {
                walk.drain(callee + 1..=outermost);
                end = callee;
            }
            _ => {
                let rest = (Owner::Other, if callee.is_some() { MPI } else { AGENT });
                walk.splice(..=outermost, [rest]);
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Owner::*;
    use super::*;

    /// Gives the places that are left. Each frame's is its position, from 10.
    fn hidden(innermost_first: &[Owner]) -> Vec<u32> {
        let mut walk =
            Vec::from_iter(innermost_first.iter().copied().zip((10..).map(|it| (it, 0))));
        hide_the_agent(&mut walk);
        walk.into_iter().map(|frame| frame.1.0).collect()
    }

    #[test]
    fn mpi_is_one_frame_and_the_agent_none() {
        assert_eq!(hidden(&[CLibrary, Other, Agent, Agent, Other]), [MPI.0, 14]);
        assert_eq!(hidden(&[Agent, Agent, Other]), [AGENT.0, 12]);
        assert_eq!(hidden(&[CLibrary, Agent, Other]), [10, 12]);
        assert_eq!(hidden(&[Other, Agent, OpenMp, Agent, Agent, Other]), [10, 12, 15]);
        assert_eq!(hidden(&[Other, Agent, Other, Agent, OpenMp]), [MPI.0, 12, 14]);
    }
}
