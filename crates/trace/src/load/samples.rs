//! Joins the processes' samples: common counters and addresses, and a thread for each stream.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::format::MAIN_STREAM;
use crate::format::definitions::Definition;
use crate::sampling::SampleNumbers;
use crate::trace::{Block, Streams};
use crate::{Address, Counter, CounterId, CounterMode, Sampling, Thread, ThreadKind, Trace};

/// Far more than a recorder defines.
const MAX_FRAMES: usize = 1 << 20;

/// A path and a build id.
type Module = (String, Option<String>);

#[derive(Default)]
pub(super) struct SampleJoiner {
    sampling: Sampling,
    counters: Vec<Counter>,
    modules: FxHashMap<Module, u32>,
    /// By module and offset, from 1.
    addresses: FxHashMap<(u32, u64), u32>,
}

/// One process's samples, on their way from its streams to its threads.
#[derive(Default)]
pub(super) struct SampledProcess {
    numbers: SampleNumbers,
    modules: FxHashMap<u32, u32>,
    /// Each stream of samples, and that of its thread's calls.
    streams: BTreeMap<u32, Option<u32>>,
    /// The same with the blocks, and with the thread's number.
    taken: Vec<(Vec<Block>, Option<usize>)>,
}

impl SampleJoiner {
    /// Passes over the definitions that are not about samples.
    pub fn enter(&mut self, definition: Definition, process: &mut SampledProcess) {
        match definition {
            Definition::Sampling { rate_hz } => self.sampling.rate_hz = Some(rate_hz),
            Definition::SamplesLost { count } => {
                self.sampling.lost = self.sampling.lost.saturating_add(count);
            }
            Definition::SamplesThinned { share } if share > 0.0 => {
                self.sampling.kept_share = Some(share.min(self.sampling.kept_share.unwrap_or(1.0)));
            }
            Definition::SampleStream(it) if it.stream > MAIN_STREAM => {
                process.streams.insert(it.stream, it.calls_stream);
            }
            Definition::Counter { id, name, unit } => {
                let counter = Counter { name, unit, mode: CounterMode::Increase };
                let at = self.counters.iter().position(|known| *known == counter);
                let common = CounterId(at.unwrap_or(self.counters.len()) as u32);
                self.counters.extend(at.is_none().then_some(counter));
                process.numbers.counters.insert(id, common);
            }
            Definition::Module { id, path, build_id } => {
                let next = self.modules.len() as u32;
                process.modules.insert(id, *self.modules.entry((path, build_id)).or_insert(next));
            }
            Definition::Frames { first, places } => {
                let own = &mut process.numbers.addresses;
                for (id, (module, offset)) in (first as usize..MAX_FRAMES).zip(places) {
                    let Some(&module) = process.modules.get(&module) else { continue };
                    let next = self.addresses.len() as u32 + 1;
                    own.resize(own.len().max(id + 1), 0);
                    own[id] = *self.addresses.entry((module, offset)).or_insert(next);
                }
            }
            _ => {}
        }
    }

    pub fn finish(self, trace: &mut Trace) {
        (trace.sampling, trace.counters) = (self.sampling, self.counters);
        if trace.streams.iter().all(|streams| streams.readings.is_empty()) {
            return;
        }
        let modules = FxHashMap::from_iter(self.modules.into_iter().map(|(it, id)| (id, it)));
        let unknown = Address { module: "[unknown]".into(), build_id: None, offset: 0 };
        let mut addresses = vec![unknown; self.addresses.len() + 1];
        for ((module, offset), id) in self.addresses {
            let (module, build_id) = modules[&module].clone();
            addresses[id as usize] = Address { module, build_id, offset };
        }
        trace.sampled_code.addresses = addresses;
        trace.name_frames(|_| Vec::new());
    }
}

impl SampledProcess {
    /// Takes its streams from among the threads. Gives the number that the GPU's stream then has.
    pub fn take_streams(&mut self, threads: &mut Vec<Vec<Block>>, gpu: Option<u32>) -> Option<u32> {
        let renumbered = |stream: u32| stream - self.streams.range(..stream).count() as u32;
        for (&stream, &calls_stream) in self.streams.iter().rev() {
            let at = (stream - MAIN_STREAM) as usize;
            let thread = calls_stream.and_then(|calls| {
                let is_after_gpu = gpu.is_some_and(|gpu| gpu < calls);
                renumbered(calls).checked_sub(MAIN_STREAM + u32::from(is_after_gpu))
            });
            if at < threads.len() {
                self.taken.push((threads.remove(at), thread.map(|it| it as usize)));
            }
        }
        gpu.map(renumbered)
    }

    /// A thread without calls comes after the `with_calls` others.
    pub fn give_to(self, streams: &mut Streams, described: &mut Vec<Thread>, with_calls: usize) {
        for (blocks, thread) in self.taken.into_iter().rev() {
            let thread = thread.filter(|&it| it < with_calls).unwrap_or_else(|| {
                described.resize_with(described.len().max(with_calls), Thread::default);
                let name = format!("sampled thread {}", described.len());
                described.push(Thread { name, kind: ThreadKind::Other, ..Thread::default() });
                described.len() - 1
            });
            streams.readings.resize_with(streams.readings.len().max(thread + 1), Vec::new);
            streams.readings[thread].extend(blocks);
        }
        streams.sample_numbers = Some(self.numbers);
    }
}
