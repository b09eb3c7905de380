//! Reads the records of a `.prv`.

use rankle_trace::{ActionKind, CounterId, FrameId, Trace};
use rustc_hash::FxHashMap;

use super::extrae::*;
use super::header::{Header, is_header};
use super::labels_file::Labels;
use super::meanings::{Code, Meaning, Meanings};
use super::objects::Objects;
use super::side_files::Rows;
use crate::import::{Act, Comm, Import, Pair, PlaceId, Positions, TrackId, What};
use crate::input::Input;
use crate::limits::MAX_TIME_NS;
use crate::lines::{Line, Lines};
use crate::{Error, Options, TimeUnit};

/// Records that end before this part of the header's duration have lost their end.
const WHOLE_SHARE: f64 = 0.99;

struct Reader {
    import: Import,
    meanings: Meanings,
    objects: Objects,
    unit_ns: u64,
    comms: FxHashMap<(u64, u64), Comm>,
    reached_ns: i64,
    /// Extrae marks both, and Paraver's cutter leaves a comment.
    has_begun: bool,
    has_ended: bool,
    is_own: bool,
    /// Of the line in hand.
    values: Vec<(CounterId, f64)>,
    slots: Vec<(Code, bool)>,
    sampled: Vec<(Code, Code)>,
    stack: Vec<FrameId>,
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
    let (comms, reached_ns, has_begun, has_ended, is_own, values, slots, sampled, stack) =
        Default::default();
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
        values,
        slots,
        sampled,
        stack,
    };

    let (mut numbers, mut last_line) = (Vec::new(), 0);
    while let Some(line) = lines.next()? {
        // A cut number is a number too.
        let may_be_cut =
            !line.is_ended && reader.reached_ns < whole_ns && reader.has_begun && !reader.has_ended;
        let is_cut = may_be_cut && !line.bytes.windows(11).any(|it| it == b":40000001:0");
        if is_cut || reader.line(&line, &mut numbers)?.is_none() {
            reader.import.bad_line(&line);
        }
        last_line = line.number;
    }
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

/// Negative numbers wrap round.
#[inline]
fn split_numbers(text: &[u8], numbers: &mut Vec<u64>) -> Option<()> {
    numbers.clear();
    let (mut number, mut digits, mut is_negative) = (0_u64, 0, false);
    for &byte in text.iter().chain(b":") {
        let digit = byte.wrapping_sub(b'0');
        if digit < 10 {
            (number, digits) = (number.wrapping_mul(10).wrapping_add(digit.into()), digits + 1);
        } else if byte == b':' && (1..=20).contains(&digits) {
            numbers.push(if is_negative { number.wrapping_neg() } else { number });
            (number, digits, is_negative) = (0, 0, false);
        } else if byte == b'-' && digits == 0 {
            is_negative = true;
        } else if byte != b' ' {
            return None;
        }
    }
    Some(())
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
    fn line(&mut self, line: &Line, numbers: &mut Vec<u64>) -> Result<Option<()>, Error> {
        let (kind, rest) = match line.bytes {
            [b'#', ..] => {
                self.is_own |= line.bytes == super::OWN_COMMENT.as_bytes();
                self.has_ended |= memchr::memmem::find(line.bytes, b":CUTTER:").is_some();
                return Ok(Some(()));
            }
            // Inter-communicators, Dimemas' offsets, and collectives that the events repeat.
            [b'i' | b'I' | b'd' | b'D' | b'4', b':', ..] => return Ok(Some(())),
            [kind, b':', rest @ ..] => {
                (kind.to_ascii_lowercase(), rest.strip_suffix(b":").unwrap_or(rest))
            }
            _ => return Ok(None),
        };
        if split_numbers(rest, numbers).is_none() {
            return Ok(None);
        }
        let position = line.number;
        match (kind, &numbers[..]) {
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

    #[inline]
    fn events(
        &mut self,
        (track, time_ns): (TrackId, i64),
        application: u64,
        events: &[[u64; 2]],
        position: u64,
    ) -> Result<(), Error> {
        let (mut function, mut line, mut has_details) = ((0, 0), (0, 0), false);
        self.values.clear();
        self.slots.clear();
        self.sampled.clear();
        for &[kind, value] in events {
            match self.meanings.of_type(kind, &mut self.import.names) {
                Meaning::Counter(counter) => self.values.push((counter, value as i64 as f64)),
                Meaning::Slot { is_call } => {
                    self.slots.push(((kind, value), is_call));
                    function = if kind == PARALLEL_FUNCTION { (kind, value) } else { function };
                }
                Meaning::Function => function = (kind, value),
                Meaning::Line => line = (kind, value),
                Meaning::SampledFunction(depth) => self.frame(depth).0 = (kind, value),
                Meaning::SampledLine(depth) => self.frame(depth).1 = (kind, value),
                Meaning::Detail => has_details = true,
                Meaning::Nothing => {}
            }
        }
        let Self { import, meanings, .. } = self;
        let place = match function.1 | line.1 {
            0 => PlaceId::NONE,
            _ => meanings.place(function, line, &mut import.names),
        };
        for &(code @ (kind, value), is_call) in &self.slots {
            let slot = (kind as u32).max(1);
            let what = match value {
                0 => What::Unset { slot, is_call },
                _ => What::Set { slot, name: meanings.name(code, &mut import.names), place },
            };
            import.add(track, time_ns, what, position)?;
        }
        if function.0 == PARALLEL_FUNCTION && function.1 != 0
            || self.slots.is_empty() && place != PlaceId::NONE
        {
            import.add(track, time_ns, What::Place(place), position)?;
        } else if self.slots.is_empty() {
            import.add(track, time_ns, What::Alive, position)?;
        }
        self.stack.clear();
        for &(function, line) in self.sampled.iter().filter(|it| it.0.0 | it.1.0 != 0) {
            self.stack.push(meanings.place(function, line, &mut import.names).frame());
        }
        if !(self.values.is_empty() && self.stack.is_empty()) {
            import.reading(track, time_ns, &self.values, &self.stack);
        }
        if has_details {
            self.details((track, time_ns), application, events, position)
        } else {
            Ok(())
        }
    }

    fn frame(&mut self, depth: u8) -> &mut (Code, Code) {
        self.sampled.resize(self.sampled.len().max(usize::from(depth) + 1), Default::default());
        &mut self.sampled[usize::from(depth)]
    }

    fn details(
        &mut self,
        (track, time_ns): (TrackId, i64),
        application: u64,
        events: &[[u64; 2]],
        position: u64,
    ) -> Result<(), Error> {
        let mut collective = None;
        let new = || Act::new(ActionKind::Collective);
        for &[kind, value] in events {
            let bytes = (value as i64).max(0) as u64;
            let mut add = |what| self.import.add(track, time_ns, what, position);
            let mut act = |kind| add(What::Act(Act { bytes, ..Act::new(kind) }));
            match kind {
                APPLICATION if value == 0 => self.has_ended = true,
                APPLICATION => self.has_begun = true,
                SENT_BYTES | RECEIVED_BYTES => {
                    let known = &mut collective.get_or_insert_with(new).bytes;
                    *known =
                        if *known == 0 || kind == SENT_BYTES && bytes > 0 { bytes } else { *known };
                }
                IS_ROOT if value != 0 => collective.get_or_insert_with(new).peer = track,
                COMMUNICATOR => {
                    let comm = self.comms.get(&(application, value));
                    collective.get_or_insert_with(new).comm = comm.copied().unwrap_or_default();
                }
                OWN_READ_BYTES => act(ActionKind::Read)?,
                OWN_WRITTEN_BYTES => act(ActionKind::Write)?,
                OWN_ONE_SIDED_BYTES => act(ActionKind::OneSided)?,
                OWN_COUNT => add(What::Count(value))?,
                _ => {}
            }
        }
        collective.map_or(Ok(()), |act| self.import.add(track, time_ns, What::Act(act), position))
    }
}
