//! What a recording knows of its sampling, and the code that its samples found.
//!
//! A sample is stored as addresses. Each stands for several frames once inlining is known.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{Address, CounterId, FrameId, Source, Trace};

/// The frame that stands for all that a recorded MPI call runs.
pub const IN_MPI: &str = "[MPI]";

/// Lines of text by file and number.
pub type SourceLines = BTreeMap<String, BTreeMap<u32, String>>;

/// So many lines on either side of a sampled one are kept.
#[doc(hidden)]
pub const CONTEXT_LINES: u32 = 5;

/// How a recording was sampled.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Sampling {
    /// The mean rate that was asked of each running thread, if any rank was sampled.
    pub rate_hz: Option<u32>,
    /// The samples that were due, but are not in the trace.
    pub lost: u64,
    /// The part of the samples that a scaled trace has kept, unless that is all.
    pub kept_share: Option<f64>,
    /// The source text around the sampled lines, as far as it was found.
    pub source_lines: SourceLines,
}

impl Sampling {
    /// The running time of a thread that one sample stands for.
    pub fn sample_s(&self) -> Option<f64> {
        Some(1.0 / (f64::from(self.rate_hz?) * self.kept_share.unwrap_or(1.0)))
    }
}

#[derive(Debug, Default)]
pub(crate) struct SampledCode {
    /// The first stands for those whose definitions are lost.
    pub addresses: Vec<Address>,
    frames: Vec<Vec<FrameId>>,
}

impl SampledCode {
    pub fn frames_at(&self, address: u32) -> &[FrameId] {
        self.frames.get(address as usize).map_or(&[], Vec::as_slice)
    }
}

/// What a process's own numbers mean.
#[derive(Debug, Default)]
pub(crate) struct SampleNumbers {
    pub counters: FxHashMap<u32, CounterId>,
    pub addresses: Vec<u32>,
}

impl SampleNumbers {
    pub fn address(&self, own: FrameId) -> u32 {
        self.addresses.get(own.0 as usize).copied().unwrap_or(0)
    }

    /// Leaves out what has no definition.
    pub fn translate_counters(&self, values: &mut Vec<(CounterId, f64)>) {
        values.retain_mut(|(id, value)| {
            value.is_finite() && self.counters.get(&id.0).map(|known| *id = *known).is_some()
        });
    }
}

impl Trace {
    /// How it was sampled, if Rankle recorded it.
    pub fn sampling(&self) -> &Sampling {
        &self.sampling
    }

    /// The instructions that a recording's samples name.
    pub fn sampled_addresses(&self) -> &[Address] {
        &self.sampled_code.addresses
    }

    /// Says which frames lie at each of those, the innermost first. Where there are none, the
    /// module and the offset serve as a function's name.
    #[doc(hidden)]
    pub fn name_frames(&mut self, mut frames_at: impl FnMut(&Address) -> Vec<Source>) {
        if self.sampled_code.addresses.is_empty() {
            return;
        }
        let (mut ids, mut all) = (FxHashMap::default(), Vec::new());
        let mut intern = |source: Source| {
            *ids.entry(source).or_insert_with_key(|source| {
                all.push(source.clone());
                FrameId(all.len() as u32 - 1)
            })
        };
        let named = self.sampled_code.addresses.iter().map(|address| {
            let mut frames = frames_at(address);
            frames.extend(frames.is_empty().then(|| unnamed(address)));
            frames.into_iter().map(&mut intern).collect()
        });
        self.sampled_code.frames = named.collect();
        self.frames = all;
    }

    /// Keeps the text of sampled source lines.
    #[doc(hidden)]
    pub fn set_source_lines(&mut self, lines: SourceLines) {
        self.sampling.source_lines = lines;
    }
}

impl Address {
    /// False for such code as the kernel's or a JIT compiler's.
    pub fn has_file(&self) -> bool {
        !self.module.starts_with('[')
    }
}

fn unnamed(address: &Address) -> Source {
    let name = address.module.rsplit('/').next().unwrap_or_default();
    let function = match address.has_file() {
        true => format!("{name}+{:#x}", address.offset),
        false => name.into(),
    };
    Source { function: Some(function), ..Source::default() }
}
