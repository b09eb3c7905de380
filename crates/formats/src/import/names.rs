//! The names, places and counters of an import, each kept once.

use std::hash::Hash;

use rankle_trace::{Counter, CounterId, FrameId, Site, SiteKind, Source};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::mpi_names::Ability;
use crate::limits::MAX_NAMES;
use crate::{input, labels};

/// A call, a region or a state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct NameId(u32);

impl NameId {
    /// Idle time that has no name of its own.
    pub const GAP: Self = Self(0);
    pub const MESSAGE: Self = Self(1);
    pub const ITERATION_BEGIN: Self = Self(2);
    pub const ITERATION_END: Self = Self(3);
    pub const PARALLEL: Self = Self(4);
}

/// A place in the source. The default is nowhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct PlaceId(u32);

impl PlaceId {
    pub const NONE: Self = Self(0);

    pub fn or(self, other: Self) -> Self {
        if self == Self::NONE { other } else { self }
    }

    /// The same place, for a sample's stack.
    pub fn frame(self) -> FrameId {
        FrameId(self.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    /// Of a kind with two ends, it is the begin.
    pub kind: SiteKind,
    pub text: String,
    pub category: String,
    /// Whether the thread does no work while this is its innermost region.
    pub waits: bool,
    /// Where a region is, unless its event says so.
    pub place: PlaceId,
    /// The place of the calls directly within a region, unless their events give one.
    pub place_of_calls: PlaceId,
}

impl Name {
    /// What the text says of itself: an MPI function, a label of Rankle's, or else a region.
    pub fn of(label: &str) -> Self {
        let (kind, text) = labels::meaning(label);
        let waits = kind == SiteKind::Idle || labels::is_openmp_wait(label);
        Self { kind, text, waits, ..Self::default() }
    }

    /// The same for a state or a timer, where words such as "idle" say that it is no work.
    pub fn of_state(label: &str) -> Self {
        let mut name = Self::of(label);
        let is_plain = name.kind == SiteKind::RegionBegin && name.text == label;
        name.waits |= is_plain && labels::is_waiting_state(label);
        name
    }

    pub fn idle(text: &str) -> Self {
        Self { kind: SiteKind::Idle, text: text.into(), waits: true, ..Self::default() }
    }
}

struct Table<T> {
    all: Vec<T>,
    ids: FxHashMap<T, u32>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { all: Vec::new(), ids: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    /// Beyond the limit it gives 0, and the import then fails.
    fn id(&mut self, value: T, is_full: &mut bool) -> u32 {
        if self.all.len() == MAX_NAMES && !self.ids.contains_key(&value) {
            *is_full = true;
            return 0;
        }
        *self.ids.entry(value).or_insert_with_key(|value| {
            self.all.push(value.clone());
            self.all.len() as u32 - 1
        })
    }
}

#[derive(Default)]
pub(crate) struct Names {
    names: Table<Name>,
    abilities: Vec<Ability>,
    places: Table<Source>,
    counters: Table<Counter>,
    names_by_label: FxHashMap<Box<[u8]>, NameId>,
    places_by_label: FxHashMap<Box<[u8]>, PlaceId>,
    pub(super) is_full: bool,
}

impl Names {
    pub(super) fn new() -> Self {
        let mut names = Self::default();
        names.place(Source::default());
        // Not the same as a state of that name, which an export has.
        names.add(Name { waits: false, ..Name::idle("no activity") });
        for label in
            [labels::MESSAGE, labels::ITERATION_BEGIN, labels::ITERATION_END, labels::PARALLEL]
        {
            names.add(Name::of(label));
        }
        names
    }

    pub fn add(&mut self, name: Name) -> NameId {
        let ability =
            if name.kind == SiteKind::Mpi { Ability::of(&name.text) } else { Ability::default() };
        let id = self.names.id(name, &mut self.is_full);
        self.abilities.resize(self.names.all.len(), ability);
        NameId(id)
    }

    /// Quick for a label that has come before. An import always gives the same `meaning`, which is
    /// [`Name::of`] or [`Name::of_state`].
    #[inline]
    pub fn of_label(&mut self, label: &[u8], meaning: fn(&str) -> Name) -> NameId {
        self.names_by_label.get(label).copied().unwrap_or_else(|| {
            let id = self.add(meaning(&input::text(label)));
            self.is_full |= self.names_by_label.len() == MAX_NAMES;
            self.names_by_label.insert(label.into(), id);
            id
        })
    }

    pub fn place(&mut self, source: Source) -> PlaceId {
        PlaceId(self.places.id(source, &mut self.is_full))
    }

    /// The place that [`labels::of_source`] has written.
    pub fn place_of_label(&mut self, label: &[u8]) -> PlaceId {
        self.places_by_label.get(label).copied().unwrap_or_else(|| {
            let id = self.place(labels::source_from(&input::text(label)));
            self.is_full |= self.places_by_label.len() == MAX_NAMES;
            self.places_by_label.insert(label.into(), id);
            id
        })
    }

    pub fn counter(&mut self, counter: Counter) -> CounterId {
        CounterId(self.counters.id(counter, &mut self.is_full))
    }

    #[inline]
    pub fn get(&self, id: NameId) -> &Name {
        &self.names.all[id.0 as usize]
    }

    #[inline]
    pub(super) fn ability(&self, id: NameId) -> Ability {
        self.abilities[id.0 as usize]
    }

    pub(super) fn site(&self, (name, kind, place): SiteKey) -> Site {
        let Name { text, category, .. } = self.get(name).clone();
        let mut source = self.places.all[place.0 as usize].clone();
        // The report knows a parallel region by its place alone.
        if kind == SiteKind::ParallelBegin && place == PlaceId::NONE && name != NameId::PARALLEL {
            source.function = Some(text.clone());
        }
        Site { kind, call: text, address: None, source, category }
    }

    pub(super) fn into_frames_and_counters(self) -> (Vec<Source>, Vec<Counter>) {
        (self.places.all, self.counters.all)
    }
}

/// What makes a site.
pub(super) type SiteKey = (NameId, SiteKind, PlaceId);
