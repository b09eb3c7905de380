//! Reads the records of a `.prv`.

use rankle_trace::Trace;
use rustc_hash::FxHashMap;

use super::events::Pending;
use super::header::{Header, is_header};
use super::labels_file::Labels;
use super::meanings::Meanings;
use super::objects::Objects;
use super::side_files::Rows;
use crate::import::{Comm, Import, Pair, Positions, TrackId, What};
use crate::input::Input;
use crate::limits::MAX_TIME_NS;
use crate::lines::{Line, Lines};
use crate::{Error, Options, TimeUnit};

/// Records that end before this part of the header's duration have lost their end.
const WHOLE_SHARE: f64 = 0.99;

pub(super) struct Reader {
    pub import: Import,
    pub meanings: Meanings,
    objects: Objects,
    unit_ns: u64,
    pub comms: FxHashMap<(u64, u64), Comm>,
    reached_ns: i64,
    /// Extrae marks both, and Paraver's cutter leaves a comment.
    pub has_begun: bool,
    pub has_ended: bool,
    is_own: bool,
    pub pending: Pending,
}

pub(crate) fn read(mut input: Input, options: Options) -> Result<Trace, Error> {
    let mut import = Import::new("paraver", &input.name, Positions::Lines);
    let meanings = Meanings::new(Labels::read(&input, &mut import.warnings)?);
    let (rows, name) = (Rows::read(&input, &mut import.warnings)?, input.name.clone());
    let mut lines = Lines::new(&mut input);
    let header = read_header(&mut lines, &name)?;
    let unit = options.time_unit.or(header.unit).unwrap_or(TimeUnit::Microseconds);
    let whole_ns = (WHOLE_SHARE * header.duration as f64 * unit.ns() as f64) as i64;
    let objects = Objects::new(header, &import)?;
    let (comms, reached_ns, has_begun, has_ended, is_own, pending) = Default::default();
    let unit_ns = unit.ns() as u64;
    let mut reader = Reader {
        import,
        meanings,
        objects,
        unit_ns,
        comms,
        reached_ns,
        has_begun,
        has_ended,
        is_own,
        pending,
    };

    let mut last_line = 0;
    lines.visit_split(super::numbers::split, |line, numbers| {
        // A cut number is a number too.
        let may_be_cut =
            !line.is_ended && reader.reached_ns < whole_ns && reader.has_begun && !reader.has_ended;
        let is_cut = may_be_cut && !line.bytes.windows(11).any(|it| it == b":40000001:0");
        if is_cut || reader.line(line, numbers)?.is_none() {
            reader.import.bad_line(line);
        }
        last_line = line.number;
        Ok(())
    })?;
    let Reader { mut import, meanings, objects, .. } = reader;
    import.end_file(&input);
    if !import.is_truncated
        && !reader.has_ended
        && (reader.reached_ns < whole_ns || reader.has_begun)
    {
        import.is_truncated = true;
        import.damage(
            "The records stop before the end of the run that the header describes",
            last_line,
        );
    }
    if !meanings.labels.is_present {
        import.origin.notes.push("There is no .pcf file beside the trace. MPI functions and states are known by Extrae's numbers, but the program's functions, lines, events and counters have no names.".into());
    }
    if meanings.lacks_function {
        import.warnings.push("Some MPI functions have no name, so waits in them are not counted. Put the trace's .pcf file beside it.".into());
    }
    let producer =
        [(reader.is_own, "Rankle"), (reader.has_begun, "Extrae")].into_iter().find(|it| it.0);
    import.origin.producer = producer.map(|it| it.1.into());
    let ranks = objects.into_ranks(&mut import, &rows, reader.is_own)?;
    import.finish(ranks, input.progress)
}

fn read_header(lines: &mut Lines, name: &str) -> Result<Header, Error> {
    let mut number = 1;
    while let Some(line) = lines.next()? {
        if is_header(line.bytes) {
            number = line.number;
            match Header::parse(line.bytes) {
                Some(header) => return Ok(header),
                None => break,
            }
        }
    }
    let help = "it must read like #Paraver (DATE):DURATION_ns:1(2):1:2(1:1,1:1); copy or merge the trace again";
    Err(Error::new(format!("the header in line {number} of {name} is cut or malformed"), help))
}

impl Reader {
    #[inline]
    fn time_ns(&mut self, time: u64) -> Option<i64> {
        let time_ns = time.checked_mul(self.unit_ns).filter(|&ns| ns <= MAX_TIME_NS as u64)? as i64;
        self.reached_ns = self.reached_ns.max(time_ns);
        Some(time_ns)
    }

    /// `None` if it cannot be read.
    #[inline]
    fn line(&mut self, line: &Line, numbers: &[u64]) -> Result<Option<()>, Error> {
        let kind = match line.bytes {
            [b'#', ..] => {
                self.is_own |= self.import.take_remark(&line.bytes[1..]);
                self.has_ended |= memchr::memmem::find(line.bytes, b":CUTTER:").is_some();
                return Ok(Some(()));
            }
            // Inter-communicators, Dimemas' offsets, and collectives that the events repeat.
            [b'i' | b'I' | b'd' | b'D' | b'4', b':', ..] => return Ok(Some(())),
            [kind, b':', ..] => kind.to_ascii_lowercase(),
            _ => return Ok(None),
        };

        let position = line.number;
        match (kind, numbers) {
            (b'1', &[_, application, task, thread, start, end, state]) => {
                let track = self.objects.track([application, task, thread], &mut self.import)?;
                let times = self.time_ns(start).zip(self.time_ns(end)).filter(|_| start <= end);
                let Some((track, (start_ns, end_ns))) = track.zip(times) else { return Ok(None) };
                let idle = self.meanings.state(state, &mut self.import.names);
                self.import.add(track, start_ns, What::State { idle, end_ns }, position).map(Some)
            }
            (b'2', &[_, application, task, thread, time, ref events @ ..]) => {
                let track = self.objects.track([application, task, thread], &mut self.import)?;
                match (track.zip(self.time_ns(time)), events.as_chunks()) {
                    (Some(place), (events @ [_, ..], [])) => {
                        self.events(place, application, events, position).map(Some)
                    }
                    _ => Ok(None),
                }
            }
            (b'3', &[_, a, b, c, sent, completed, _, d, e, f, posted, received, bytes, tag]) => {
                let from = self.objects.track([a, b, c], &mut self.import)?;
                let to = self.objects.track([d, e, f], &mut self.import)?;
                let times = [sent, completed, posted, received].map(|time| self.time_ns(time));
                let (
                    Some(from),
                    Some(to),
                    [Some(sent_ns), completed_ns, posted_ns, Some(received_ns)],
                ) = (from, to, times)
                else {
                    return Ok(None);
                };
                let (tag, bytes) = (tag as i32, (bytes as i64).max(0) as u64);
                let pair =
                    Pair { from, sent_ns, completed_ns, to, posted_ns, received_ns, tag, bytes };
                self.import.message(pair, position).map(Some)
            }
            (b'c', &[application, id, _, ref tasks @ ..]) => {
                let member = |&task| {
                    Ok(self
                        .objects
                        .track([application, task, 1], &mut self.import)?
                        .unwrap_or(TrackId::UNKNOWN))
                };
                let members = tasks.iter().map(member).collect::<Result<_, Error>>()?;
                self.comms.insert(
                    (application, id),
                    self.import.communicator([members, Vec::new()], Vec::new()),
                );
                Ok(Some(()))
            }
            _ => Ok(None),
        }
    }
}
