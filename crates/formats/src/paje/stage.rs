//! The containers of a Pajé trace, with a track for each type of state or event in them.

use rankle_trace::{Counter, CounterId, SiteKind};

use super::word_map::WordMap;
use crate::import::{Import, Name, NameId, Positions, TrackId, What};
use crate::input::{self, Input};
use crate::limits::{MAX_NAMES, MAX_TRACKS};
use crate::{Error, Options, TimeUnit};

#[derive(Default)]
pub(super) struct Container {
    pub name: String,
    /// It comes earlier in the list, so there are no cycles.
    pub parent: Option<usize>,
    pub kind: Option<usize>,
    pub created_ns: Option<i64>,
    pub destroyed_ns: Option<i64>,
    /// Takes its messages, its variables and its first type of state.
    pub own_track: Option<TrackId>,
    /// By type.
    pub state_tracks: Vec<(usize, TrackId)>,
    pub event_track: Option<TrackId>,
    /// Whether its last state is a call whose links SimGrid gets wrong.
    pub has_false_links: bool,
}

pub(super) struct Type {
    pub name: String,
    counter: Option<CounterId>,
    /// The names of its values, by their aliases.
    pub values: WordMap<Box<[u8]>>,
    /// Of the values that have been states.
    names: WordMap<NameId>,
}

pub(super) struct Stage {
    pub import: Import,
    pub containers: Vec<Container>,
    pub types: Vec<Type>,
    pub last_ns: i64,
    /// Whether states can be open, and last until the end of the trace.
    pub ends_open: bool,
    unit: TimeUnit,
    /// By alias or name.
    container_ids: WordMap<usize>,
    type_ids: WordMap<usize>,
}

/// The tool whose words are in the head, and the unit that it writes.
fn producer(head: &[u8]) -> Option<(&'static str, TimeUnit)> {
    let head = head.to_ascii_lowercase();
    let signs: [(&str, TimeUnit, &[&str]); 5] = [
        ("Rankle", TimeUnit::Seconds, &["# written by rankle"]),
        ("SimGrid", TimeUnit::Seconds, &["generated using simgrid"]),
        ("Akypuera", TimeUnit::Seconds, &["aky_converter", "#aky_git"]),
        ("StarPU", TimeUnit::Milliseconds, &["worker state", "thread state", "memory manager"]),
        ("EZTrace", TimeUnit::Milliseconds, &["eztrace"]),
    ];
    let is_there = |sign: &&str| memchr::memmem::find(&head, sign.as_bytes()).is_some();
    signs.iter().find(|(.., signs)| signs.iter().any(is_there)).map(|&(name, unit, _)| (name, unit))
}

/// SimGrid's replays write "action_allreduce".
fn meaning(state: &str) -> Name {
    let replayed = state.strip_prefix("action_").map(|call| Name::of(&format!("mpi_{call}")));
    replayed.filter(|it| it.kind == SiteKind::Mpi).unwrap_or_else(|| Name::of_state(state))
}

impl Stage {
    pub fn new(format: &str, input: &Input, options: Options) -> Self {
        let mut import = Import::new(format, &input.name, Positions::Lines);
        let (name, implied) = producer(input.head()).unzip();
        let unit = options.time_unit.or(implied).unwrap_or(TimeUnit::Seconds);
        if options.time_unit.is_none() && name != Some("Rankle") {
            let why = name.map_or("most tools write".into(), |name| format!("{name} writes"));
            import.origin.notes.push(format!("The file states no unit of time, so its times are taken as {unit}, which {why}. --time-unit sets another."));
        }
        import.origin.producer = name.map(Into::into);
        let (containers, types, container_ids, type_ids) = Default::default();
        Self {
            import,
            containers,
            types,
            last_ns: i64::MIN,
            ends_open: false,
            unit,
            container_ids,
            type_ids,
        }
    }

    /// Every time that is read counts towards the duration.
    #[inline]
    pub fn time_ns(&mut self, text: &[u8]) -> Option<i64> {
        let time_ns = self.unit.parse_ns(text)?;
        self.last_ns = self.last_ns.max(time_ns);
        self.import.touch(time_ns);
        Some(time_ns)
    }

    /// One that was never created comes to be at its first use. A rank's name has any letter case.
    #[inline]
    pub fn container(&mut self, key: &[u8]) -> Result<usize, Error> {
        match self.container_ids.get(key) {
            Some(&id) => Ok(id),
            None => match self.container_ids.get(&key.to_ascii_lowercase()) {
                Some(&id) if super::ranks::rank_in(&self.containers[id].name).is_some() => Ok(id),
                _ => self.add_container(key, None),
            },
        }
    }

    fn add_container(&mut self, name: &[u8], alias: Option<&[u8]>) -> Result<usize, Error> {
        let id = self.containers.len();
        if id == MAX_TRACKS {
            return Err(self.import.beyond_limit(&format!("{MAX_TRACKS} containers")));
        }
        self.containers.push(Container { name: input::text(name).into(), ..Container::default() });
        name_it(&mut self.container_ids, id, name, alias);
        if super::ranks::rank_in(&self.containers[id].name).is_some() {
            name_it(&mut self.container_ids, id, &name.to_ascii_lowercase(), alias.or(Some(name)));
        }
        Ok(id)
    }

    pub fn create_container(
        &mut self,
        (name, alias): (&[u8], Option<&[u8]>),
        (parent, kind): (Option<&[u8]>, Option<&[u8]>),
        time_ns: i64,
    ) -> Result<usize, Error> {
        let parent = parent.map(|parent| self.container(parent)).transpose()?;
        let kind = kind.map(|kind| self.type_of(kind)).transpose()?;
        let early = self.container_ids.get(alias.unwrap_or(name)).copied();
        let id = match early.filter(|&id| self.containers[id].created_ns.is_none()) {
            Some(id) => id,
            None => self.add_container(name, alias)?,
        };
        let container = &mut self.containers[id];
        (container.name, container.kind) = (input::text(name).into(), kind);
        (container.parent, container.created_ns) = (parent.filter(|&it| it < id), Some(time_ns));
        Ok(id)
    }

    #[inline]
    pub fn type_of(&mut self, key: &[u8]) -> Result<usize, Error> {
        match self.type_ids.get(key) {
            Some(&id) => Ok(id),
            None => self.define_type(key, None),
        }
    }

    pub fn define_type(&mut self, name: &[u8], alias: Option<&[u8]>) -> Result<usize, Error> {
        let id = self.types.len();
        if id == MAX_NAMES {
            return Err(self.import.beyond_limit(&format!("{MAX_NAMES} types")));
        }
        self.types.push(Type {
            name: input::text(name).into(),
            counter: None,
            values: Default::default(),
            names: Default::default(),
        });
        name_it(&mut self.type_ids, id, name, alias);
        Ok(id)
    }

    #[inline]
    pub fn state_name(&mut self, kind: usize, value: &[u8]) -> NameId {
        let Type { values, names, .. } = &mut self.types[kind];
        names.get(value).copied().unwrap_or_else(|| {
            let name =
                self.import.names.of_label(values.get(value).map_or(value, |name| name), meaning);
            names.insert(value, name);
            name
        })
    }

    #[inline]
    pub fn own_track(&mut self, container: usize) -> Result<TrackId, Error> {
        let own = &mut self.containers[container].own_track;
        own.map_or_else(|| Ok(*own.insert(self.import.track()?)), Ok)
    }

    #[inline]
    pub fn state_track(&mut self, container: usize, kind: usize) -> Result<TrackId, Error> {
        let tracks = &self.containers[container].state_tracks;
        if let Some(&(_, track)) = tracks.iter().find(|it| it.0 == kind) {
            return Ok(track);
        }
        let track =
            if tracks.is_empty() { self.own_track(container)? } else { self.import.track()? };
        self.containers[container].state_tracks.push((kind, track));
        Ok(track)
    }

    pub fn is_from(&self, producer: &str) -> bool {
        self.import.origin.producer.as_deref() == Some(producer)
    }

    pub fn change_variable(
        &mut self,
        (container, kind): (usize, usize),
        time_ns: i64,
        (value, adds): (f64, bool),
        position: u64,
    ) -> Result<(), Error> {
        let Type { name, counter, .. } = &mut self.types[kind];
        let new =
            || self.import.names.counter(Counter { name: name.clone(), ..Counter::default() });
        let what = What::Change { counter: counter.get_or_insert_with(new).0, value, adds };
        let track = self.own_track(container)?;
        self.import.add(track, time_ns, what, position)
    }

    /// It goes by its type's name, since tools put task numbers and the like into the values.
    pub fn add_event(
        &mut self,
        (container, kind): (usize, usize),
        time_ns: i64,
        position: u64,
    ) -> Result<(), Error> {
        let own = &mut self.containers[container].event_track;
        let track = own.map_or_else(|| Ok::<_, Error>(*own.insert(self.import.track()?)), Ok)?;
        let label = format!("region: {}", self.types[kind].name);
        let name = self.import.names.of_label(label.as_bytes(), Name::of_state);
        self.import.add(
            track,
            time_ns,
            What::Span { name, place: Default::default(), end_ns: time_ns },
            position,
        )
    }
}

/// An alias always counts, and a name unless it is taken.
fn name_it(ids: &mut WordMap<usize>, id: usize, name: &[u8], alias: Option<&[u8]>) {
    if ids.get(name).is_none() {
        ids.insert(name, id);
    }
    ids.insert(alias.unwrap_or(name), id);
}
