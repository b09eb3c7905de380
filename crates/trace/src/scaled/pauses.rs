//! The times in which one process's calls are not recorded.

use std::ops::Range;

use crate::format::definitions::Definition;

/// From its time window and its calls of `MPI_Pcontrol`.
#[derive(Clone, Debug, Default)]
pub struct Pauses {
    /// In order, and apart. The last may be open, with an end of `u64::MAX`.
    ticks: Vec<Range<u64>>,
    window_ticks: Option<Range<u64>>,
}

impl Pauses {
    /// Passes over the definitions that are not about pauses. Those come in the order of time.
    pub fn define(&mut self, definition: &Definition) {
        match *definition {
            Definition::Window { from_ticks, start_ticks, end_ticks } => {
                self.ticks.extend(Some(from_ticks..start_ticks).filter(|it| !it.is_empty()));
                self.ticks.extend(end_ticks.map(|end_ticks| end_ticks..u64::MAX));
                self.window_ticks = Some(start_ticks..end_ticks.unwrap_or(u64::MAX));
            }
            Definition::Paused { ticks } => self.set_from(ticks, true),
            Definition::Resumed { ticks } => self.set_from(ticks, false),
            Definition::Finished { finalize_ticks, .. } => self.end_at(finalize_ticks),
            _ => {}
        }
    }

    fn set_from(&mut self, from_ticks: u64, is_paused: bool) {
        self.end_at(from_ticks);
        let window = self.window_ticks.clone().filter(|_| !is_paused);
        let window = window.unwrap_or(if is_paused { u64::MAX..u64::MAX } else { 0..u64::MAX });
        for pause in [from_ticks..window.start, window.end.max(from_ticks)..u64::MAX] {
            match self.ticks.last_mut() {
                _ if pause.is_empty() => {}
                Some(last) if last.end >= pause.start => last.end = pause.end,
                _ => self.ticks.push(pause),
            }
        }
    }

    /// Nothing is paused from then on.
    pub fn end_at(&mut self, end_ticks: u64) {
        self.ticks.truncate(self.ticks.partition_point(|it| it.start < end_ticks));
        self.ticks.last_mut().into_iter().for_each(|last| last.end = last.end.min(end_ticks));
    }

    /// The pauses in order.
    pub fn all(&self) -> &[Range<u64>] {
        &self.ticks
    }

    /// The number of the pause that holds a time, from 1, or else 0.
    #[inline]
    pub fn number_at(&self, ticks: u64) -> u32 {
        let begun = self.ticks.partition_point(|it| it.start <= ticks);
        if begun > 0 && ticks < self.ticks[begun - 1].end { begun as u32 } else { 0 }
    }

    /// Whether any of this time is paused.
    pub fn touch(&self, ticks: &Range<u64>) -> bool {
        let begun = self.ticks.partition_point(|it| it.start <= ticks.end);
        begun > 0 && ticks.start < self.ticks[begun - 1].end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_recorded_within_the_window_unless_the_program_has_paused() {
        let mut pauses = Pauses::default();
        let window = Definition::Window { from_ticks: 1, start_ticks: 10, end_ticks: Some(50) };
        let toggles = [(3, true), (5, false), (20, true), (25, true), (30, false), (60, false)];
        pauses.define(&window);
        for (ticks, is_paused) in toggles {
            let [paused, resumed] = [Definition::Paused { ticks }, Definition::Resumed { ticks }];
            pauses.define(if is_paused { &paused } else { &resumed });
        }
        pauses.end_at(70);
        assert_eq!(pauses.all(), [1..10, 20..30, 50..70]);
        assert_eq!([0, 1, 10, 29, 69, 70].map(|it| pauses.number_at(it)), [0, 1, 0, 2, 3, 0]);
    }
}
