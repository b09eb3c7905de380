//! Reads the events of a Pajé file.

use std::collections::hash_map::Entry;

use rankle_trace::{ActionKind, Source, Trace};
use rustc_hash::FxHashMap;
use twox_hash::XxHash3_128;

use super::definitions::{Definition, Definitions, Field, Kind};
use super::fields::{Fields, number, whole_number};
use super::stage::Stage;
use super::{COMMUNICATOR_COMMENT, MESSAGE_LINK};
use crate::import::{Act, Comm, Pair, PlaceId, TrackId, What};
use crate::input::{self, Input};
use crate::lines::Lines;
use crate::{Error, Options};

const LONE_LINKS: &str = "Links lack their start or their end";
const FALSE_LINKS: &str = "SimGrid's links of MPI_Sendrecv name the wrong ranks, and lack the messages of calls with MPI_PROC_NULL";

pub(crate) fn is_it(input: &Input) -> bool {
    let is_definition = |line: &[u8]| {
        let word = line.strip_prefix(b"%").and_then(|it| it.trim_ascii_start().get(..8));
        word.is_some_and(|word| word.eq_ignore_ascii_case(b"EventDef"))
    };
    input.head_lines().filter(|line| !line.starts_with(b"#")).take(20).any(is_definition)
}

/// One end of a message.
#[derive(Clone, Copy)]
struct Half {
    is_start: bool,
    track: TrackId,
    time_ns: i64,
    other_ns: Option<i64>,
    bytes: Option<u64>,
    tag: Option<i32>,
    position: u64,
}

/// A link's type, and the digest of its key.
type Key = (usize, u128);

struct Reader {
    stage: Stage,
    halves: FxHashMap<Key, Half>,
    comms: FxHashMap<u64, Comm>,
}

struct Record<'a> {
    definition: &'a Definition,
    fields: Fields<'a>,
    position: u64,
}

impl<'a> Record<'a> {
    #[inline]
    fn get(&self, field: Field) -> Option<&'a [u8]> {
        self.fields.get(self.definition.column(field)?)
    }

    #[inline]
    fn whole(&self, field: Field) -> Option<u64> {
        self.get(field).and_then(whole_number)
    }
}

pub(crate) fn read(mut input: Input, options: Options) -> Result<Trace, Error> {
    let mut stage = Stage::new("paje", &input, options);
    stage.ends_open = true;
    let mut reader = Reader { stage, halves: Default::default(), comms: Default::default() };
    let (mut definitions, mut has_header, mut last_line) = (Definitions::default(), false, 0);
    Lines::new(&mut input).visit_split(Fields::split_at_spaces, |line, ranges| {
        last_line = line.number;
        match line.bytes {
            [b'#', ..] => reader.comment(line.bytes)?,
            [b'%', rest @ ..] => {
                has_header = true;
                definitions.add(rest);
            }
            // A title.
            _ if !has_header => {}
            _ => {
                let fields = Fields { line: line.bytes, ranges };
                let definition = fields.get(0).and_then(|number| definitions.get(number));
                let record = definition.map(|definition| Record {
                    definition,
                    fields,
                    position: line.number,
                });
                if record.map(|record| reader.record(&record)).transpose()?.flatten().is_none() {
                    reader.stage.import.bad_line(line);
                }
            }
        }
        Ok(())
    })?;
    let mut halves = Vec::from_iter(std::mem::take(&mut reader.halves).into_values());
    halves.sort_by_key(|half| half.position);
    halves.into_iter().try_for_each(|half| reader.add_lone_half(half, LONE_LINKS))?;
    let mut stage = reader.stage;
    stage.import.end_file(&input);
    let ends_its_containers = ["SimGrid", "Akypuera", "Rankle"].iter().any(|it| stage.is_from(it));
    if ends_its_containers
        && !stage.import.is_truncated
        && stage.containers.iter().all(|it| it.destroyed_ns.is_none())
    {
        stage.import.is_truncated = true;
        stage.import.damage("The file ends before any of its containers does", last_line);
    }
    stage.finish(input.progress)
}

impl Reader {
    fn comment(&mut self, line: &[u8]) -> Result<(), Error> {
        self.stage.import.take_remark(&line[1..]);
        let Some(list) = line.strip_prefix(COMMUNICATOR_COMMENT.as_bytes()) else { return Ok(()) };
        let mut words = list.split(|&byte| byte == b' ');
        let Some(id) = words.next().and_then(whole_number) else { return Ok(()) };
        let members = words.map(|alias| self.track_of(alias)).collect::<Result<_, _>>()?;
        self.comms.insert(id, self.stage.import.communicator([members, Vec::new()], Vec::new()));
        Ok(())
    }

    #[inline]
    fn track_of(&mut self, container: &[u8]) -> Result<TrackId, Error> {
        let container = self.stage.container(container)?;
        self.stage.own_track(container)
    }

    /// `None` if a field is missing, or is no number.
    #[inline]
    fn record(&mut self, record: &Record) -> Result<Option<()>, Error> {
        let (stage, kind) = (&mut self.stage, record.definition.kind);
        let time_ns = record.get(Field::Time).and_then(|time| stage.time_ns(time));
        let (container, of_type) = (record.get(Field::Container), record.get(Field::Type));
        if let (Some(time_ns), Some(container), Some(of_type), None) = (
            time_ns,
            container,
            of_type,
            record.get(Field::Name).filter(|_| kind == Kind::CreateContainer),
        ) {
            let place = (stage.container(container)?, stage.type_of(of_type)?);
            return self.entity(record, place, time_ns);
        }
        let time_ns = record.get(Field::OtherTime).and_then(|time| stage.time_ns(time)).or(time_ns);
        match (kind, record.get(Field::Name), record.get(Field::Alias), time_ns, of_type) {
            (Kind::DefineType, Some(name), alias, ..) => drop(stage.define_type(name, alias)?),
            (Kind::DefineValue, Some(name), alias, _, Some(of_type)) => {
                let of_type = stage.type_of(of_type)?;
                stage.types[of_type].values.insert(alias.unwrap_or(name), name.into());
            }
            (Kind::CreateContainer, Some(name), alias, Some(time_ns), _) => {
                stage.create_container((name, alias), (container, of_type), time_ns)?;
            }
            (Kind::DestroyContainer, Some(name), _, Some(time_ns), _) => {
                let container = stage.container(name)?;
                stage.containers[container].destroyed_ns = Some(time_ns);
            }
            (Kind::Unknown, ..) => {}
            _ => return Ok(None),
        }
        Ok(Some(()))
    }

    #[inline]
    fn entity(
        &mut self,
        record: &Record,
        place: (usize, usize),
        time_ns: i64,
    ) -> Result<Option<()>, Error> {
        let (stage, position, kind) = (&mut self.stage, record.position, record.definition.kind);
        match (kind, record.get(Field::Value)) {
            (Kind::PopState | Kind::ResetState, _) => {
                let track = stage.state_track(place.0, place.1)?;
                let what = if kind == Kind::PopState { What::Leave(None) } else { What::LeaveAll };
                stage.import.add(track, time_ns, what, position)?;
            }
            (Kind::PushState | Kind::SetState, Some(value)) => {
                let (track, name) =
                    (stage.state_track(place.0, place.1)?, stage.state_name(place.1, value));
                stage.containers[place.0].has_false_links =
                    stage.import.names.get(name).text.starts_with("MPI_Sendrecv")
                        && stage.is_from("SimGrid");
                if kind == Kind::SetState {
                    stage.import.add(track, time_ns, What::LeaveAll, position)?;
                }
                let place = self.place(record);
                self.stage.import.add(track, time_ns, What::Enter(name, place), position)?;
                self.add_details(record, track, time_ns)?;
            }
            (Kind::SetVariable | Kind::AddVariable | Kind::SubVariable, Some(value)) => {
                let Some(value) = number(value) else { return Ok(None) };
                let value = if kind == Kind::SubVariable { -value } else { value };
                stage.change_variable(
                    place,
                    time_ns,
                    (value, kind != Kind::SetVariable),
                    position,
                )?;
            }
            (Kind::StartLink | Kind::EndLink, Some(value)) => {
                let Some((end, key)) = record.get(Field::End).zip(record.get(Field::Key)) else {
                    return Ok(None);
                };
                let value = stage.types[place.1].values.get(value).map_or(value, |name| name);
                if value.eq_ignore_ascii_case(MESSAGE_LINK.as_bytes()) {
                    let half = Half {
                        is_start: kind == Kind::StartLink,
                        other_ns: record.get(Field::OtherTime).and_then(|time| stage.time_ns(time)),
                        track: self.track_of(end)?,
                        time_ns,
                        bytes: record.whole(Field::Size),
                        tag: record.whole(Field::Tag).map(|tag| tag as i32),
                        position,
                    };
                    let end = self.stage.container(end)?;
                    match self.stage.containers[end].has_false_links {
                        true => self.add_lone_half(half, FALSE_LINKS)?,
                        false => self.add_half((place.1, XxHash3_128::oneshot(key)), half)?,
                    }
                }
            }
            (Kind::NewEvent, _) => stage.add_event(place, time_ns, position)?,
            (Kind::DestroyContainer, _) => stage.containers[place.0].destroyed_ns = Some(time_ns),
            (Kind::Unknown, _) => {}
            _ => return Ok(None),
        }
        Ok(Some(()))
    }

    #[inline]
    fn place(&mut self, record: &Record) -> PlaceId {
        let names = &mut self.stage.import.names;
        match (record.get(Field::Place), record.get(Field::File).zip(record.whole(Field::Line))) {
            (Some(label), _) => names.place_of_label(label),
            (_, Some((file, line @ 1..))) => names.place(Source {
                function: None,
                file: Some(input::text(file).into()),
                line: Some(line as u32),
            }),
            _ => PlaceId::NONE,
        }
    }

    #[inline]
    fn add_details(&mut self, record: &Record, track: TrackId, time_ns: i64) -> Result<(), Error> {
        let Some(count) = record.whole(Field::Count) else { return Ok(()) };
        self.stage.import.add(track, time_ns, What::Count(count), record.position)?;
        let effect = record.get(Field::Effect);
        let Some(&(kind, _)) = super::EFFECTS.iter().find(|it| effect == Some(it.1.as_bytes()))
        else {
            return Ok(());
        };
        let mut act = Act { bytes: record.whole(Field::Bytes).unwrap_or(0), ..Act::new(kind) };
        act.comm = record
            .whole(Field::Communicator)
            .and_then(|id| self.comms.get(&id).copied())
            .unwrap_or_default();
        if let Some(root) = record.get(Field::Root).filter(|root| *root != b"-") {
            act.peer = self.track_of(root)?;
        }
        self.stage.import.add(track, time_ns, What::Act(act), record.position)
    }

    #[inline]
    fn add_half(&mut self, key: Key, half: Half) -> Result<(), Error> {
        let other = match self.halves.entry(key) {
            Entry::Vacant(free) => {
                free.insert(half);
                return Ok(());
            }
            Entry::Occupied(mut known) if known.get().is_start == half.is_start => {
                let lone = known.insert(half);
                return self.add_lone_half(lone, LONE_LINKS);
            }
            Entry::Occupied(known) => known.remove(),
        };
        let (start, end) = if half.is_start { (half, other) } else { (other, half) };
        let bytes = start.bytes.or(end.bytes);
        self.stage.import.origin.lacks.message_sizes |= bytes.is_none();
        let pair = Pair {
            from: start.track,
            sent_ns: start.time_ns,
            completed_ns: start.other_ns,
            to: end.track,
            posted_ns: end.other_ns,
            received_ns: end.time_ns,
            tag: start.tag.or(end.tag).unwrap_or(0),
            bytes: bytes.unwrap_or(0),
        };
        self.stage.import.message(pair, half.position)
    }

    fn add_lone_half(&mut self, half: Half, why: &'static str) -> Result<(), Error> {
        let import = &mut self.stage.import;
        import.problem(why, half.position);
        import.origin.lacks.message_sizes |= half.is_start && half.bytes.is_none();
        let kind = if half.is_start { ActionKind::Send } else { ActionKind::Receive };
        let act = Act { peer: TrackId::UNKNOWN, bytes: half.bytes.unwrap_or(0), ..Act::new(kind) };
        import.add(half.track, half.time_ns, What::ActAtTime(act), half.position)
    }
}
