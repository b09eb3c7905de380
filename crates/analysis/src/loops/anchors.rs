//! The loops that one rank may be in. Each has an *anchor*: a site that is visited once a turn,
//! leaving aside the visits of loops within.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::cutter::{Anchor, Edge};
use super::recurrence::{Class, ClassKey, Recurrence, Recurrences, STRIDE_CYCLE, Visit};
use super::seam::{Misfits, Seam};
use crate::codes::{CodeId, Codes, Needs, Role};

/// A gap with less than this part of the usual computation is no iteration.
const TINY_SHARE: f64 = 1.0 / 8.0;
/// All such gaps together hold at most this part of the computation.
const TINY_TOTAL_SHARE: f64 = 0.15;
/// A site belongs to a loop's body if it is visited during this part of the loop's time.
const BODY_OVERLAP: f64 = 0.7;
/// So many visits of an anchor may come from outside its loop.
pub(super) const STRAY_VISITS: u64 = 4;
/// Each rank keeps those that last longest.
pub(super) const MAX_LOOPS: usize = 24;

/// What a loop's anchors do.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Traits {
    pub exchanges: bool,
    pub is_collective: bool,
    /// All ranks learn a result, as a test of convergence needs.
    pub agrees: bool,
    pub writes_output: bool,
}

impl Traits {
    pub fn of(role: Role) -> Self {
        Self {
            exchanges: role == Role::Transfer,
            is_collective: matches!(role, Role::Collective(_)),
            agrees: role == Role::Collective(Needs::Everyone),
            writes_output: role.is_io() || role == Role::Collective(Needs::EveryoneAtRoot),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.exchanges |= other.exchanges;
        self.is_collective |= other.is_collective;
        self.agrees |= other.agrees;
        self.writes_output |= other.writes_output;
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Regularity {
    /// The part of its turns that have the commonest number of landmarks, and either of the two
    /// commonest.
    pub commonest_share: f64,
    pub two_commonest_share: f64,
    /// The part of its computation that its commonest turns do not account for.
    pub extra_share: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Loop {
    pub count: u64,
    pub anchor: Anchor,
    pub traits: Traits,
    pub span_ns: u64,
    pub regularity: Regularity,
    pub misfits: Misfits,
    /// Whether it ends in the middle of a turn, and how long it lasts. Of two views of one loop,
    /// the looser takes in some set-up or clean-up.
    pub looseness: (bool, u64),
}

/// The visits of one site that begin a turn.
struct Turns<'a> {
    code: CodeId,
    site: &'a Recurrence,
    classes: Vec<&'a Class>,
    count: u64,
}

pub(super) fn loops(recurrences: &Recurrences, codes: &Codes) -> Vec<Loop> {
    let sites = recurrences.sites.iter().filter(|(_, site)| site.count > 1);
    let sites: Vec<_> = sites.map(|(code, site)| Turns::without_tiny_gaps(*code, site)).collect();
    let (mut loops, mut entries) = (Vec::new(), Vec::new());
    for turns in &sites {
        let found = |turns: &Turns| turns.to_loop(&sites, Traits::of(codes.role(turns.code)));
        loops.extend(found(turns).map(|found| turns.with_stride(found)));
        let outer = std::iter::successors(turns.entries(), Turns::entries).take(2);
        entries.extend(outer.filter_map(|turns| found(&turns)));
    }
    // Entries also come from events of several periods, which have anchors of their own.
    entries.retain(|entry: &Loop| {
        let mut counts = loops.iter().map(|known| known.count);
        counts.clone().any(|count| count.abs_diff(entry.count) <= 1)
            || !counts.any(|count| (entry.count / 3..entry.count).contains(&count))
    });
    loops.extend(entries.into_iter().map(|entry| Loop { traits: Traits::default(), ..entry }));

    // An anchor in the middle of a body misses one turn, so the one with the most speaks for all.
    loops.sort_by_key(|found| (std::cmp::Reverse(found.count), found.looseness));
    loops.dedup_by(|other, kept| {
        let is_same = kept.count - other.count <= 1
            && other.span_ns.min(kept.span_ns) >= other.span_ns.max(kept.span_ns) / 4;
        if is_same {
            kept.traits.add(other.traits);
            // An anchor with inner visits sees only the end of each turn.
            if other.anchor.inner.len() < kept.anchor.inner.len() {
                kept.regularity = other.regularity;
            }
        }
        is_same
    });
    loops.sort_by_key(|found| std::cmp::Reverse(found.span_ns));
    loops.truncate(MAX_LOOPS);
    loops
}

impl<'a> Turns<'a> {
    fn without_tiny_gaps(code: CodeId, site: &'a Recurrence) -> Self {
        let is_fixed = |class: &&Class| class.key.gap == 0 || class.key == ClassKey::OVERFLOW;
        let (mut classes, mut others): (Vec<_>, Vec<_>) = site.classes.iter().partition(is_fixed);
        // The recorder cuts a long row of small file calls by the clock, which is no loop.
        others.retain(|class| class.key.gap > 1 || 2 * site.merged <= site.count);
        others.sort_by(|a, b| a.mean_useful_ns().total_cmp(&b.mean_useful_ns()));
        // One long gap, such as the set-up, must not make all others look tiny.
        let longest = others.last().filter(|class| class.count == 1).map_or(0, |_| 1);
        let judged = &others[..others.len() - longest];
        let total_ns: f64 = judged.iter().map(|class| class.useful_ns as f64).sum();
        let total_count: u64 = judged.iter().map(|class| class.count).sum();
        let (mut tiny, mut tiny_ns, mut tiny_count) = (0, 0.0, 0);
        for (at, class) in judged.iter().enumerate() {
            tiny_ns += class.useful_ns as f64;
            tiny_count += class.count;
            let rest_mean_ns = (total_ns - tiny_ns) / (total_count - tiny_count).max(1) as f64;
            if tiny_ns <= TINY_TOTAL_SHARE * total_ns
                && class.mean_useful_ns() < TINY_SHARE * rest_mean_ns
            {
                tiny = at + 1;
            }
        }
        classes.extend(&others[tiny..]);
        Self::new(code, site, classes)
    }

    fn new(code: CodeId, site: &'a Recurrence, classes: Vec<&'a Class>) -> Self {
        Self { code, site, count: classes.iter().map(|class| class.count).sum(), classes }
    }

    /// If most visits are turns of a tight loop, the others are that loop's entries.
    fn entries(&self) -> Option<Self> {
        let tight = self.classes.iter().map(|class| class.key.gap).filter(|&gap| gap > 0).min()?;
        let classes = self.classes.iter().filter(|class| class.key.gap != tight);
        let entries = Self::new(self.code, self.site, classes.copied().collect());
        (entries.count >= 3 && 5 * entries.count <= 3 * self.count).then_some(entries)
    }

    /// Where visits look alike, yet the computation lies before every nth only.
    fn with_stride(&self, found: Loop) -> Loop {
        let by_turn_ns = self.site.useful_by_turn_ns.map(|ns| ns as f64);
        let total_ns: f64 = by_turn_ns.iter().sum();
        if self.count < self.site.count || self.site.count < STRIDE_CYCLE as u64 {
            return found;
        }
        for stride in [6, 4, 3, 2] {
            let share = |turn| by_turn_ns[turn..].iter().step_by(stride).sum::<f64>() / total_ns;
            let is_regular = |turn: usize| {
                let mut bursts_ns = by_turn_ns[turn..].iter().step_by(stride);
                share(turn) > 0.95 && bursts_ns.all(|ns| *ns > total_ns / STRIDE_CYCLE as f64)
            };
            if let Some(turn) = (0..stride).find(|&turn| is_regular(turn)) {
                let (skip, stride) = (turn as u64, stride as u64);
                let (edge, last_index) =
                    (Edge::Begins, self.site.last.index.max(found.anchor.last_index));
                let anchor = Anchor { skip, stride, edge, last_index, ..found.anchor };
                return Loop { count: (self.site.count - skip).div_ceil(stride), anchor, ..found };
            }
        }
        found
    }

    fn known_visits(&self) -> Vec<Visit> {
        let mut visits: Vec<_> = self.classes.iter().flat_map(|it| it.known_visits()).collect();
        visits.sort_by_key(|visit| visit.index);
        visits.dedup_by_key(|visit| visit.index);
        visits
    }

    /// From the first turn to the last, less one long gap such as the set-up.
    fn span_ns(&self, visits: &[Visit]) -> Option<u64> {
        let is_long = self.count >= 8;
        let lone_gaps = self.classes.iter().filter(|class| class.count == 1 && is_long);
        let longest_gap_ns = lone_gaps.map(|class| class.elapsed_ns).max().unwrap_or(0);
        let span_ns = visits.last()?.start_ns.saturating_sub(visits.first()?.start_ns);
        Some(span_ns.saturating_sub(longest_gap_ns))
    }

    /// The sites that are visited throughout: in every turn, and in most.
    fn body<'b>(&self, sites: &[Turns<'b>], visits: &[Visit]) -> Option<[Vec<&'b Recurrence>; 2]> {
        let (all, span_ns) = (self.count, self.span_ns(visits)?);
        let (start_ns, end_ns) = (visits.first()?.start_ns, visits.last()?.start_ns);
        let turns_shared = all.saturating_sub(2) as f64 / (all - 1).max(1) as f64;
        let mut body = [Vec::new(), Vec::new()];
        for (count, site) in sites.iter().map(|turns| (turns.count, turns.site)) {
            let shared_ns =
                site.last.start_ns.min(end_ns).checked_sub(site.first.start_ns.max(start_ns));
            let least_ns = BODY_OVERLAP * turns_shared * span_ns as f64;
            if 2 * count > all && shared_ns.is_some_and(|ns| ns as f64 >= least_ns) {
                body[usize::from(count + STRAY_VISITS < all)].push(site);
            }
        }
        Some(body)
    }

    /// The loop proper lasts from when all sites of its body have come until one stops coming.
    fn to_loop(&self, sites: &[Turns], traits: Traits) -> Option<Loop> {
        let (all, visits) = (self.count, self.known_visits());
        let [body, optional] = self.body(sites, &visits)?;
        let last_site = body.iter().max_by_key(|site| site.last.index)?;
        let (last_index, last_turn_index) = (last_site.last.index, visits.last()?.index);
        let complete_at = body.iter().map(|site| site.first.index).max()?;
        let mut stops_at = body.iter().map(|site| site.last.index).min()?;
        if optional
            .iter()
            .any(|site| site.last.index < last_turn_index && site.first.index > visits[0].index)
        {
            stops_at = stops_at.min(last_turn_index - 1);
        }
        let until = |index, unknown: fn(&Class) -> u64| -> u64 {
            self.classes.iter().map(|it| it.visits_until(index).unwrap_or(unknown(it))).sum()
        };
        let skip = until(complete_at, |_| 0).saturating_sub(1);
        let mut count = until(stops_at, |class| class.count).saturating_sub(skip);
        let first = visits.iter().rposition(|visit| visit.index <= complete_at).unwrap_or(0);
        let last = visits.iter().rposition(|visit| visit.index <= stops_at)?;
        let (after, mut start_ns) = (visits.get(last + 1), visits[first].start_ns);
        let trail_ns = after.map_or(last_site.trail_ns, |visit| visit.lead.since_landmark_ns);
        let before_ns = visits[first].lead.since_landmark_ns;
        let mut misfits =
            Misfits::new((before_ns, visits.get(first + 1)?.lead), (trail_ns, visits[last].lead));
        let (mut edge, mut end) = (Edge::Begins, after);
        if visits[0].index == complete_at && last_turn_index == last_index && count + 1 == all {
            let opener = body.iter().min_by_key(|site| site.first.index)?;
            let (opening, usual) = (opener.first, opener.last.lead);
            (count, start_ns, end) = (all, opening.start_ns, None);
            edge = Edge::Ends { first_index: opening.index };
            misfits =
                Misfits::new((opening.lead.since_landmark_ns, usual), (last_site.trail_ns, usual));
        }

        let is_inner = |class: &&Class| !self.classes.iter().any(|turn| turn.key == class.key);
        let mut inner: Vec<_> =
            self.site.classes.iter().filter(is_inner).map(|it| it.key).collect();
        inner.sort_unstable();
        let anchor = Anchor {
            code: self.code,
            inner,
            skip,
            stride: 1,
            edge,
            last_index,
            seam: Seam::AfterLastCall,
        };
        let span_ns = self.span_ns(&visits)? as f64 * count as f64 / (all - 1) as f64;
        let end_ns = end.unwrap_or(&last_site.last).start_ns;
        let looseness = (end.is_some(), end_ns.saturating_sub(start_ns));
        let (span_ns, regularity) = (span_ns as u64, self.regularity()?);
        (count >= 2).then_some(Loop {
            count,
            anchor,
            traits,
            span_ns,
            regularity,
            misfits,
            looseness,
        })
    }

    fn regularity(&self) -> Option<Regularity> {
        let mut by_gap: BTreeMap<u32, (f64, f64)> = BTreeMap::new();
        for class in self.classes.iter().filter(|class| class.key.gap > 0) {
            let (turns, useful_ns) = by_gap.entry(class.key.gap).or_default();
            (*turns, *useful_ns) =
                (*turns + class.count as f64, *useful_ns + class.useful_ns as f64);
        }
        let mut by_gap = Vec::from_iter(by_gap.into_values());
        by_gap.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (commonest, commonest_ns) = *by_gap.first()?;
        let (turns, total_ns) =
            by_gap.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        Some(Regularity {
            commonest_share: commonest / turns,
            two_commonest_share: (commonest + by_gap.get(1).map_or(0.0, |gap| gap.0)) / turns,
            extra_share: (total_ns - commonest_ns * turns / commonest) / total_ns.max(1.0),
        })
    }
}
