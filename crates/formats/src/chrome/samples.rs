//! Samples, which name frames that the file may define only at its end.

use rankle_trace::{FrameId, Source};
use rustc_hash::FxHashMap;

use super::json::Value;
use crate::Error;
use crate::import::Names;
use crate::limits::MAX_NAMES;
use crate::slices::Timeline;

const MAX_SAMPLES: usize = 1 << 22;
/// A stack is cut here, in case its frames form a cycle.
const MAX_FRAMES: usize = 1024;

/// A `pid`, if the samples give one, and a `tid`.
type Thread = (Option<Vec<u8>>, Vec<u8>);

#[derive(Default)]
pub(super) struct Samples {
    numbers: FxHashMap<Box<[u8]>, u32>,
    /// By number, each one that is defined with its parent.
    frames: FxHashMap<u32, (FrameId, Option<u32>)>,
    by_thread: std::collections::BTreeMap<Thread, Vec<(i64, u32)>>,
    count: usize,
    has_overflowed: bool,
}

impl Samples {
    fn number(&mut self, id: &[u8]) -> Option<u32> {
        if self.numbers.len() < MAX_NAMES && !self.numbers.contains_key(id) && !id.is_empty() {
            self.numbers.insert(id.into(), self.numbers.len() as u32);
        }
        self.has_overflowed |= self.numbers.len() == MAX_NAMES;
        self.numbers.get(id).copied()
    }

    pub fn define(&mut self, id: &[u8], frame: Value, names: &mut Names) {
        let Some(number) = self.number(id) else { return };
        let place =
            names.place(Source { function: Some(frame.get("name").text()), ..Source::default() });
        let parent = self.number(frame.get("parent").bare());
        self.frames.insert(number, (place.frame(), parent));
    }

    pub fn add(&mut self, (pid, tid): (Value, Value), time_ns: i64, frame: Value) {
        self.has_overflowed |= self.count == MAX_SAMPLES;
        let Some(frame) = self.number(frame.bare()).filter(|_| self.count < MAX_SAMPLES) else {
            return;
        };
        let thread = ((!pid.0.is_empty()).then(|| pid.bare().into()), tid.bare().into());
        self.by_thread.entry(thread).or_default().push((time_ns, frame));
        self.count += 1;
    }

    pub fn finish(self, timeline: &mut Timeline) -> Result<(), Error> {
        if self.has_overflowed {
            let warning = format!(
                "Samples beyond {MAX_SAMPLES}, or with frames beyond {MAX_NAMES}, are left out."
            );
            timeline.import.warnings.push(warning);
        }
        let mut stack = Vec::new();
        for ((pid, tid), mut samples) in self.by_thread {
            samples.sort_by_key(|sample| sample.0);
            let track = timeline.sampled_track(pid.as_deref(), &tid)?;
            for (time_ns, frame) in samples {
                let path =
                    std::iter::successors(self.frames.get(&frame), |it| self.frames.get(&it.1?));
                stack.clear();
                stack.extend(path.take(MAX_FRAMES).map(|it| it.0));
                if !stack.is_empty() {
                    timeline.import.reading(track, time_ns, &[], &stack);
                }
            }
        }
        Ok(())
    }
}
