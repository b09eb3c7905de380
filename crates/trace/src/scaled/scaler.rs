//! One process's streams on their way into digests.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashSet;

use super::calls::{CallDigest, Rules};
use super::nesting::Roles;
use super::pauses::Pauses;
use super::samples::{ReadingDigest, is_drawn};
use crate::format::calls::Decoder;
use crate::format::definitions::Definition;
use crate::format::frame::{BlockName, Effort};
use crate::format::{DEFINITIONS_STREAM, DIGEST, MAIN_STREAM};

/// A digest that has to keep more calls for good is finished, and the next begins.
const MAX_LASTING_CALLS: u64 = 1 << 14;
/// After so many blocks without a period, one is sought only now and then.
const FIRST_SEARCHES: u32 = 6;
const BLOCKS_PER_SEARCH: u32 = 16;
/// So many blocks wait for the samples of their time.
const MAX_WAITING_BLOCKS: usize = 256;
/// The reservoir holds the samples that one thread gives in so many seconds, within these bounds.
const SAMPLED_SECONDS: usize = 4;
const MIN_SAMPLES: usize = 400;
const MAX_SAMPLES: usize = 16_384;
/// A full reservoir keeps this part.
const THINNED_SHARE: f64 = 0.85;

/// How much is kept in full, outside pauses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keeping {
    /// Everything.
    #[default]
    All,
    /// Some iterations of each loop, the slowest, and what has no period.
    Scaled,
    /// The same without what has no period, so that nothing grows.
    Least,
}

/// A block that is ready for the events file.
pub struct Finished {
    /// Its name, without its rank.
    pub name: BlockName,
    /// Its bytes.
    pub payload: Vec<u8>,
}

impl Finished {
    /// How hard to compress it for good. The most effort takes about 0.1 ms for each KiB.
    pub fn final_effort(&self) -> Effort {
        let is_small_digest = self.name.stream & DIGEST != 0 && self.payload.len() <= 256 << 10;
        if is_small_digest { Effort::Most } else { Effort::Usual }
    }
}

#[derive(Default)]
struct CallStream {
    digest: CallDigest,
    /// Each with its number, and a time by which its calls had ended.
    waiting: VecDeque<(u32, Vec<u8>, u64)>,
    /// The last block in the digest. Without one, blocks may pass as they are.
    last_sequence: Option<u32>,
    /// How many have passed since a period was last seen, or `None` if that was in the last.
    passed: Option<u32>,
}

#[derive(Default)]
struct ReadingStream {
    digest: ReadingDigest,
    calls_stream: Option<u32>,
    last_sequence: Option<u32>,
}

/// Takes a process's definitions, samples and blocks, each in order, and gives what replaces them.
#[derive(Default)]
pub struct Scaler {
    /// It may change at any time.
    pub keeping: Keeping,
    roles: Roles,
    pauses: Pauses,
    calls: BTreeMap<u32, CallStream>,
    readings: BTreeMap<u32, ReadingStream>,
    gpu_stream: Option<u32>,
    /// The times of the samples in the reservoir, and its size if the process is sampled.
    drawn_ticks: Vec<u64>,
    max_samples: Option<usize>,
    dropped_share: f64,
    /// All samples up to this time have been told.
    sampled_until_ticks: u64,
    finished: Vec<Finished>,
}

fn digest(stream: u32, sequence: u32, payload: Vec<u8>, has_calls: bool) -> Finished {
    let first_ticks = if has_calls { Decoder::first_ticks(&payload) } else { 0 };
    Finished {
        name: BlockName { rank: 0, stream: stream | DIGEST, sequence, first_ticks },
        payload,
    }
}

impl Scaler {
    /// Passes over the definitions that do not bear on it.
    pub fn define(&mut self, definition: &Definition) {
        self.pauses.define(definition);
        match *definition {
            Definition::Site { id, role, ref call, .. } => self.roles.define(id, role, call),
            Definition::GpuStream { stream } => self.gpu_stream = Some(stream),
            Definition::Sampling { rate_hz } => {
                self.max_samples =
                    Some((SAMPLED_SECONDS * rate_hz as usize).clamp(MIN_SAMPLES, MAX_SAMPLES));
            }
            Definition::SampleStream(it) => {
                self.readings.entry(it.stream).or_default().calls_stream = it.calls_stream;
            }
            _ => {}
        }
    }

    /// Whether a stream's blocks are for [`Self::add`].
    pub fn takes(&self, stream: u32) -> bool {
        let is_needless = self.keeping == Keeping::All && self.readings.contains_key(&stream);
        stream != DEFINITIONS_STREAM && Some(stream) != self.gpu_stream && !is_needless
    }

    /// Whether a stream holds readings.
    pub fn has_readings(&self, stream: u32) -> bool {
        self.readings.contains_key(&stream)
    }

    /// Whether some calls up to this time are not to be recorded.
    pub fn has_paused_by(&self, ticks: u64) -> bool {
        self.pauses.touch(&(0..ticks))
    }

    /// `MPI_Finalize` is recorded, whatever is paused.
    pub fn end_pauses_at(&mut self, finalize_ticks: u64) {
        self.pauses.end_at(finalize_ticks);
    }

    /// The part of the samples that is kept. Readers must be told when it falls.
    pub fn sampled_share(&self) -> f64 {
        1.0 - self.dropped_share
    }

    /// Tells of a sample in a stream of readings, and says whether it is kept for now.
    pub fn draw_sample(&mut self, stream: u32, ticks: u64) -> bool {
        if self.pauses.number_at(ticks) > 0 || !is_drawn(ticks, self.sampled_share()) {
            return false;
        }
        if self.keeping == Keeping::All {
            return true;
        }
        // A thread that makes no calls works within the main thread's bursts.
        let own = self.readings.get(&stream).and_then(|it| it.calls_stream);
        for stream in [Some(MAIN_STREAM), own.filter(|&it| it != MAIN_STREAM)].into_iter().flatten()
        {
            self.calls.entry(stream).or_default().digest.placer.expect(ticks);
        }
        self.drawn_ticks.push(ticks);
        if self.drawn_ticks.len() > self.max_samples.unwrap_or(MAX_SAMPLES) {
            self.dropped_share = 1.0 - self.sampled_share() * THINNED_SHARE;
            let share = self.sampled_share();
            self.drawn_ticks.retain(|&ticks| is_drawn(ticks, share));
            self.calls.values_mut().for_each(|it| it.digest.placer.thin(share));
        }
        true
    }

    /// All samples up to this time have been told.
    pub fn set_sampled_until(&mut self, ticks: u64) {
        self.sampled_until_ticks = ticks;
    }

    /// Learns from a block that has been stored as it is, so that it counts as the other ranks do.
    pub fn learn(&mut self, stream: u32, block: Vec<u8>) {
        if self.takes(stream) && !self.has_readings(stream) {
            self.calls.entry(stream).or_default().digest.skim(block, &self.roles);
        }
    }

    /// Takes a stream's next block, all of which lies before `until_ticks`. Says whether it still
    /// holds it, so that it would be lost with the process.
    pub fn add(&mut self, stream: u32, sequence: u32, block: Vec<u8>, until_ticks: u64) -> bool {
        if let Some(readings) = self.readings.get_mut(&stream) {
            readings.digest.read(block);
            readings.last_sequence = Some(sequence);
            self.thin_readings();
            return true;
        }
        let is_placing = self.max_samples.is_some() && self.keeping != Keeping::All;
        let known_ticks = if is_placing { self.sampled_until_ticks } else { u64::MAX };
        let calls = self.calls.entry(stream).or_default();
        calls.waiting.push_back((sequence, block, until_ticks));
        self.work_off(stream, known_ticks)
    }

    fn work_off(&mut self, stream: u32, known_ticks: u64) -> bool {
        let rules = Rules { roles: &self.roles, pauses: &self.pauses, keeping: self.keeping };
        let calls = self.calls.entry(stream).or_default();
        while let Some(first) = calls.waiting.front()
            && (first.2 <= known_ticks || calls.waiting.len() > MAX_WAITING_BLOCKS)
            && let Some(next) = calls.waiting.pop_front()
        {
            self.finished.extend(calls.take(stream, next, rules));
        }
        calls.last_sequence.is_some() || !calls.waiting.is_empty()
    }

    fn thin_readings(&mut self) {
        let (mut edges_ticks, share) = (FxHashSet::default(), self.sampled_share());
        self.calls.values().for_each(|it| it.digest.add_edges(&mut edges_ticks));
        for readings in self.readings.values_mut() {
            let calls = readings.calls_stream.map(|stream| self.calls.get(&stream));
            let judged_ticks =
                calls.map_or(u64::MAX, |it| it.map_or(0, |it| it.digest.reached_ticks()));
            readings.digest.thin(
                |ticks| is_drawn(ticks, share) && self.pauses.number_at(ticks) == 0,
                |ticks| ticks >= judged_ticks || edges_ticks.contains(&ticks),
            );
        }
    }

    /// What has become ready for the events file.
    pub fn take_finished(&mut self) -> Vec<Finished> {
        std::mem::take(&mut self.finished)
    }

    /// All that it holds, as blocks.
    pub fn snapshot(&mut self) -> Vec<Finished> {
        self.thin_readings();
        let mut blocks = Vec::new();
        for (&stream, calls) in &mut self.calls {
            let sequence = calls.last_sequence;
            blocks.extend(
                sequence.map(|it| digest(stream, it, calls.digest.write(&self.roles), true)),
            );
            let waiting = calls.waiting.iter();
            blocks.extend(
                waiting.map(|(sequence, block, _)| as_it_is(stream, *sequence, block.clone())),
            );
        }
        for (&stream, readings) in &self.readings {
            let sequence = readings.last_sequence;
            blocks.extend(sequence.map(|it| digest(stream, it, readings.digest.write(), false)));
        }
        blocks
    }

    /// The rest for the events file, once the last blocks have been added.
    pub fn finish(&mut self) -> Vec<Finished> {
        for stream in Vec::from_iter(self.calls.keys().copied()) {
            self.work_off(stream, u64::MAX);
        }
        self.calls.values_mut().for_each(|it| it.digest.close());
        let mut blocks = self.take_finished();
        blocks.extend(self.snapshot());
        blocks
    }
}

fn as_it_is(stream: u32, sequence: u32, payload: Vec<u8>) -> Finished {
    let first_ticks = Decoder::first_ticks(&payload);
    Finished { name: BlockName { rank: 0, stream, sequence, first_ticks }, payload }
}

impl CallStream {
    fn take(
        &mut self,
        stream: u32,
        (sequence, block, until_ticks): (u32, Vec<u8>, u64),
        rules: Rules,
    ) -> Option<Finished> {
        let keeps_all = rules.keeping == Keeping::All;
        let may_pass = self.last_sequence.is_none() && (keeps_all || self.passed.is_some());
        let seeks_periods = match (rules.keeping, self.passed) {
            (Keeping::All, _) => false,
            (Keeping::Scaled, Some(passed)) => {
                passed < FIRST_SEARCHES || passed % BLOCKS_PER_SEARCH == 0
            }
            _ => true,
        };
        let (first, first_ticks) = (self.digest.count(), Decoder::first_ticks(&block));
        if may_pass && !seeks_periods && !rules.pauses.touch(&(first_ticks..until_ticks)) {
            self.digest.skim(block.clone(), rules.roles);
            self.passed = self.passed.map(|it| it.wrapping_add(1));
            return Some(as_it_is(stream, sequence, block));
        }
        let copy = may_pass.then(|| block.clone());
        self.digest.read(block, rules, seeks_periods);
        let has_period = 4 * self.digest.lasting_calls(first) < 3 * (self.digest.count() - first)
            || rules.pauses.touch(&(first_ticks..self.digest.reached_ticks()));
        self.passed = (!has_period).then(|| self.passed.map_or(1, |it| it.wrapping_add(1)));
        if let Some(block) = copy.filter(|_| !has_period) {
            self.digest.clear();
            return Some(as_it_is(stream, sequence, block));
        }
        self.digest.sum_up();
        self.last_sequence = Some(sequence);
        (self.digest.lasting_calls(0) > MAX_LASTING_CALLS).then(|| {
            let payload = self.digest.write(rules.roles);
            self.digest.clear();
            self.last_sequence = None;
            digest(stream, sequence, payload, true)
        })
    }
}
