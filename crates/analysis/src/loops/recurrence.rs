//! How each landmark of one rank recurs.
//!
//! The visits of a site are classed by the number of landmarks since its last visit, and by peer.
//! That tells a turn of an inner loop from the way round the outer one, in bounded memory.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::codes::CodeId;
use crate::steps::Step;

/// How many of a class's first and last visits are remembered.
const KEPT_VISITS: usize = 4;
/// Once a rank has this many, each site's new ones share [`ClassKey::OVERFLOW`], which always
/// begins a turn.
const MAX_CLASSES: usize = 1 << 14;
/// A multiple of each stride that is looked for.
pub(super) const STRIDE_CYCLE: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ClassKey {
    /// Landmarks since the site's last visit, to 8 bits. 0 for the first visit.
    pub gap: u32,
    peer: u32,
}

impl ClassKey {
    pub const OVERFLOW: Self = Self { gap: u32::MAX, peer: 0 };

    #[inline]
    pub fn new(gap: u64, step: &Step) -> Self {
        let gap = gap.min(1 << 31) as u32;
        let dropped_bits = 24u32.saturating_sub(gap.leading_zeros());
        let peer = step.call.actions.first().and_then(|action| action.peer.rank());
        Self { gap: gap >> dropped_bits << dropped_bits, peer: peer.map_or(u32::MAX, |it| it.0) }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Visit {
    /// Its number among the rank's landmarks, from 1.
    pub index: u64,
    pub start_ns: u64,
    pub lead: Lead,
}

/// The computation before a landmark.
#[derive(Clone, Copy, Default)]
pub(super) struct Lead {
    pub since_landmark_ns: u64,
    /// Since the last call of any kind, such as a wait.
    pub since_call_ns: u64,
}

pub(super) struct Class {
    pub key: ClassKey,
    pub count: u64,
    /// The computation since the site's last visit, and all time since then, summed.
    pub useful_ns: u64,
    pub elapsed_ns: u64,
    first: [Visit; KEPT_VISITS],
    last: [Visit; KEPT_VISITS],
}

impl Class {
    pub fn mean_useful_ns(&self) -> f64 {
        self.useful_ns as f64 / self.count as f64
    }

    fn kept(&self) -> usize {
        self.count.min(KEPT_VISITS as u64) as usize
    }

    pub fn known_visits(&self) -> impl Iterator<Item = Visit> {
        self.first[..self.kept()].iter().chain(&self.last[..self.kept()]).copied()
    }

    /// Its visits up to an index, as far as that can be told from those at either end.
    pub fn visits_until(&self, index: u64) -> Option<u64> {
        let until = |visits: &[Visit]| visits.iter().filter(|it| it.index <= index).count() as u64;
        let (early, late) = (until(&self.first[..self.kept()]), until(&self.last[..self.kept()]));
        match (early, late) {
            (_, 1..) => Some(self.count - self.kept() as u64 + late),
            _ if early < KEPT_VISITS as u64 => Some(early),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Recurrence {
    pub count: u64,
    /// The visits that stand for many small calls.
    pub merged: u64,
    pub first: Visit,
    pub last: Visit,
    /// The computation from its last visit to the next landmark.
    pub trail_ns: u64,
    useful_at_last_ns: u64,
    /// The computation since the last visit, by the visit's number.
    pub useful_by_turn_ns: [u64; STRIDE_CYCLE],
    pub classes: Vec<Class>,
    /// In a loop that spares the hashing.
    last_class: usize,
}

#[derive(Default)]
pub(super) struct Recurrences {
    pub sites: Vec<(CodeId, Recurrence)>,
    /// By code, one more than the place in `sites`.
    places: Vec<u32>,
    class_places: FxHashMap<(CodeId, ClassKey), usize>,
    last_place: Option<usize>,
    landmarks: u64,
    useful_ns: u64,
    lead: Lead,
}

impl Recurrences {
    #[inline]
    pub fn observe(&mut self, step: &Step) {
        self.useful_ns += step.burst_ns;
        self.lead.since_landmark_ns += step.burst_ns;
        self.lead.since_call_ns += step.burst_ns;
        if !matches!(step.meaning.role, crate::codes::Role::Mark(_)) {
            if step.meaning.role.is_landmark() {
                self.visit(step);
                self.lead.since_landmark_ns = 0;
            }
            self.lead.since_call_ns = 0;
        }
    }

    #[inline]
    fn visit(&mut self, step: &Step) {
        self.landmarks += 1;
        let visit = Visit { index: self.landmarks, start_ns: step.call.start_ns, lead: self.lead };
        if let Some(place) = self.last_place {
            self.sites[place].1.trail_ns = self.lead.since_landmark_ns;
        }
        let code = step.meaning.code;
        let place = match self.places.get(code.index()) {
            Some(&place @ 1..) => place as usize - 1,
            _ => self.add_site(code, visit),
        };
        self.last_place = Some(place);
        let site = &mut self.sites[place].1;
        let key = ClassKey::new(visit.index - site.last.index, step);
        if site.classes.get(site.last_class).is_none_or(|class| class.key != key) {
            let is_known = |key| self.class_places.contains_key(&(code, key));
            let has_room = self.class_places.len() < MAX_CLASSES;
            let key = if has_room || is_known(key) { key } else { ClassKey::OVERFLOW };
            site.last_class = *self.class_places.entry((code, key)).or_insert_with(|| {
                let (first, last) = Default::default();
                site.classes.push(Class {
                    key,
                    count: 0,
                    useful_ns: 0,
                    elapsed_ns: 0,
                    first,
                    last,
                });
                site.classes.len() - 1
            });
        }
        let class = &mut site.classes[site.last_class];
        let useful_ns = self.useful_ns - site.useful_at_last_ns;
        if let Some(first) = class.first.get_mut(class.count as usize) {
            *first = visit;
        }
        class.last[class.count as usize % KEPT_VISITS] = visit;
        class.count += 1;
        class.useful_ns += useful_ns;
        class.elapsed_ns =
            class.elapsed_ns.saturating_add(visit.start_ns.saturating_sub(site.last.start_ns));
        site.useful_by_turn_ns[(site.count % STRIDE_CYCLE as u64) as usize] += useful_ns;
        site.count += 1;
        site.merged += u64::from(step.call.count > 1);
        (site.last, site.useful_at_last_ns, site.trail_ns) = (visit, self.useful_ns, 0);
    }

    #[cold]
    fn add_site(&mut self, code: CodeId, visit: Visit) -> usize {
        let useful_at_last_ns = self.useful_ns;
        let site =
            Recurrence { first: visit, last: visit, useful_at_last_ns, ..Default::default() };
        self.sites.push((code, site));
        self.places.resize(self.places.len().max(code.index() + 1), 0);
        self.places[code.index()] = self.sites.len() as u32;
        self.sites.len() - 1
    }
}
