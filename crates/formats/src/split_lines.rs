//! Reads and splits the lines of a text file on one thread, while another makes sense of them.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::mpsc::{channel, sync_channel};
use std::thread;

use crate::Error;
use crate::lines::{Line, Lines};

const BATCH_BYTES: usize = 64 << 10;
/// More would leave the processor's cache before the other thread comes to it.
const BYTES_AHEAD: usize = 1 << 20;

#[derive(Default)]
struct Batch<Part> {
    text: Vec<u8>,
    parts: Vec<Part>,
    /// Each one's number, text and parts.
    lines: Vec<(u64, Range<usize>, Range<usize>)>,
    is_last_ended: bool,
}

impl<Part> Batch<Part> {
    /// False if the file has no more.
    fn fill(
        &mut self,
        lines: &mut Lines,
        split: impl Fn(&[u8], &mut Vec<Part>),
    ) -> Result<bool, Error> {
        self.text.clear();
        self.parts.clear();
        self.lines.clear();
        while self.text.len() < BATCH_BYTES {
            let Some(line) = lines.next()? else { return Ok(false) };
            let (text_start, parts_start) = (self.text.len(), self.parts.len());
            self.text.extend_from_slice(line.bytes);
            split(line.bytes, &mut self.parts);
            self.lines.push((
                line.number,
                text_start..self.text.len(),
                parts_start..self.parts.len(),
            ));
            self.is_last_ended = line.is_ended;
        }
        Ok(true)
    }

    fn visit(
        &self,
        visitor: &mut impl FnMut(&Line, &[Part]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.lines.iter().try_for_each(|(number, text, parts)| {
            let (bytes, is_ended) =
                (&self.text[text.clone()], self.is_last_ended || text.end < self.text.len());
            visitor(
                &Line { number: *number, bytes, untrimmed: bytes, is_ended },
                &self.parts[parts.clone()],
            )
        })
    }
}

impl Lines<'_, '_> {
    /// Visits the remaining lines in their order, each with the parts that `split` has appended.
    pub fn visit_split<Part: Default + Send>(
        mut self,
        split: impl Fn(&[u8], &mut Vec<Part>),
        visitor: impl FnMut(&Line, &[Part]) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        // Where no thread can be started, this one visits too.
        let visitor = Mutex::new(visitor);
        let visit =
            |batch: &Batch<Part>| batch.visit(&mut *visitor.lock().expect("one thread visits"));
        let (to_visit, filled) = sync_channel(BYTES_AHEAD / BATCH_BYTES);
        let (to_fill, visited) = channel();
        thread::scope(|scope| {
            let other = thread::Builder::new().spawn_scoped(scope, move || {
                filled
                    .into_iter()
                    .try_for_each(|batch| visit(&batch).map(|()| drop(to_fill.send(batch))))
            });
            let mut has_more = Ok(true);
            while has_more == Ok(true) {
                let mut batch: Batch<Part> = visited.try_recv().unwrap_or_default();
                has_more = batch.fill(&mut self, &split);
                if other.is_err() {
                    visit(&batch)?;
                    continue;
                }
                // Very long lines go one at a time, or they could fill the memory.
                let is_long = batch.text.len() > 4 * BATCH_BYTES;
                if to_visit.send(batch).is_err() {
                    break;
                }
                if is_long {
                    visited.iter().find(|batch| batch.text.len() > 4 * BATCH_BYTES);
                }
            }
            drop(to_visit);
            if let Ok(other) = other {
                other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            }
            has_more.map(drop)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Input;

    #[test]
    fn lines_keep_their_order_and_an_error_ends_the_reading() {
        let text = format!("{}{}\nend", "ab\n".repeat(200_000), "c".repeat(5 * BATCH_BYTES));
        for (failing, last) in [(0, (200_002, 3, false)), (70_000, (70_000, 2, true))] {
            let (mut input, mut seen) = (Input::of_bytes(text.as_bytes()).unwrap(), Vec::new());
            let result = Lines::new(&mut input).visit_split(
                |line, parts| parts.push(line.len()),
                |line, parts| {
                    seen.push((line.number, parts[0], line.is_ended));
                    if line.number == failing { Err(Error::new("no", "")) } else { Ok(()) }
                },
            );
            assert_eq!((result.is_ok(), seen.last()), (failing == 0, Some(&last)));
            assert!(seen.iter().map(|it| it.0).eq(1..=last.0));
        }
    }
}
