//! Finds the same call site in two builds of a program, whose lines and addresses may differ.

use std::collections::BTreeMap;

use super::sites::Site;
use crate::figures::Place;

/// What compilers append to the names of a function's copies.
const CLONE_MARKS: [&str; 5] = [".constprop", ".isra", ".part.", ".cold", ".lto_priv"];
/// Sites that share only their call's name, and have rivals, must be more alike than this.
const MAX_GUESS_DISTANCE: f64 = 0.75;

fn function(place: &Place) -> Option<&str> {
    let name = place.function.as_deref()?;
    Some(&name[..CLONE_MARKS.iter().filter_map(|it| name.find(it)).min().unwrap_or(name.len())])
}

/// The file's name and the line, or else the module and the offset.
fn position(place: &Place) -> Option<(&str, u64)> {
    if let Some((path, line)) = place.source.as_deref().and_then(|it| it.rsplit_once(':')) {
        return Some((path.rsplit('/').next()?, line.parse().ok()?));
    }
    let (module, offset) = place.address.as_deref()?.rsplit_once("+0x")?;
    Some((module, u64::from_str_radix(offset, 16).ok()?))
}

/// How unlike two sites behave: 0 if alike. Their times count least, since those are what changes.
fn distance(a: &Site, b: &Site) -> f64 {
    let apart = |a: f64, b: f64| (a - b).abs() / a.max(b).max(f64::MIN_POSITIVE);
    let size = |site: &Site| site.bytes / site.count.max(f64::MIN_POSITIVE);
    let has_moved = position(&a.code.place) != position(&b.code.place);
    apart(a.count, b.count)
        + 0.5 * apart(size(a), size(b))
        + 0.25 * apart(a.computation_s, b.computation_s)
        + 0.1 * f64::from(u8::from(has_moved))
}

type Pairs = Vec<(usize, usize)>;

/// For each of `new`, the index of the same site in `old`.
pub(super) fn pair(old: &[&Site], new: &[&Site]) -> Vec<Option<usize>> {
    let mut pairing = Pairing { old, new, partners: vec![None; new.len()] };
    // Equal lines prove nothing: an edit can move one site to where another was.
    pairing.pass(|at| Some((function(at), position(at).map(|it| it.0))), in_order);
    // The function was renamed.
    pairing.pass(|at| at.source.as_ref().and(position(at)), in_order);
    // It went to another file or module, or one build has no lines.
    pairing.pass(function, |old, new| most_alike(old, new, |_, _| true));
    // Without lines, an inlined function goes by its caller's name. Without symbols, by none.
    pairing.pass(
        |_| Some(()),
        |old, new| {
            let has_rivals = old.len() > 1 || new.len() > 1;
            most_alike(old, new, |a, b| {
                let places = [&a.code.place, &b.code.place];
                let is_vague = places[0].source.is_some() != places[1].source.is_some()
                    || places.iter().any(|at| at.function.is_none() && at.source.is_none());
                is_vague && (!has_rivals || distance(a, b) < MAX_GUESS_DISTANCE)
            })
        },
    );
    pairing.partners
}

struct Pairing<'a> {
    old: &'a [&'a Site],
    new: &'a [&'a Site],
    partners: Vec<Option<usize>>,
}

impl<'a> Pairing<'a> {
    /// Lets `choose` pair the sites that are left and share their call and a key.
    fn pass<Key: Ord>(
        &mut self,
        key: impl Fn(&'a Place) -> Option<Key>,
        choose: impl Fn(&[&Site], &[&Site]) -> Pairs,
    ) {
        let mut is_free =
            [vec![true; self.old.len()], self.partners.iter().map(Option::is_none).collect()];
        self.partners.iter().flatten().for_each(|&index| is_free[0][index] = false);
        let sides = [self.old, self.new];
        let mut groups: BTreeMap<_, [Vec<usize>; 2]> = BTreeMap::new();
        for (side, sites) in sides.into_iter().enumerate() {
            let mut free = Vec::from_iter((0..sites.len()).filter(|&it| is_free[side][it]));
            free.sort_by_key(|&it| (position(&sites[it].code.place), &sites[it].code));
            for index in free {
                let code = &sites[index].code;
                if let Some(key) = key(&code.place) {
                    groups.entry((&code.call, key)).or_default()[side].push(index);
                }
            }
        }
        for group in groups.values() {
            let sites = |side: usize| Vec::from_iter(group[side].iter().map(|&it| sides[side][it]));
            for (old, new) in choose(&sites(0), &sites(1)) {
                self.partners[group[1][new]] = Some(group[0][old]);
            }
        }
    }
}

/// Pairs all of the shorter list, in order, with those of the longer that are most like them.
fn in_order(old: &[&Site], new: &[&Site]) -> Pairs {
    if old.len() > new.len() {
        return in_order(new, old).into_iter().map(|(new, old)| (old, new)).collect();
    }
    let spare = new.len() - old.len();
    // The least distance of `old[..=index]`, by how many of `new` the last of them has skipped.
    let mut totals: Vec<Vec<f64>> = Vec::new();
    for (index, site) in old.iter().enumerate() {
        let mut least = f64::INFINITY;
        let row = (0..=spare).map(|skipped| {
            least = least.min(totals.last().map_or(0.0, |row| row[skipped]));
            least + distance(site, new[index + skipped])
        });
        totals.push(row.collect());
    }
    let mut skipped = spare;
    let pairs = totals.iter().enumerate().rev().map(|(index, row)| {
        skipped = (0..=skipped).min_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0);
        (index, index + skipped)
    });
    pairs.collect()
}

/// Pairs the most alike first. Order decides only between equals, as compilers need not keep it.
fn most_alike(old: &[&Site], new: &[&Site], may_pair: impl Fn(&Site, &Site) -> bool) -> Pairs {
    let all = (0..old.len()).flat_map(|a| (0..new.len()).map(move |b| (a, b)));
    let mut pairs: Pairs = all.filter(|&(a, b)| may_pair(old[a], new[b])).collect();
    pairs.sort_by(|x, y| distance(old[x.0], new[x.1]).total_cmp(&distance(old[y.0], new[y.1])));
    let (mut is_old_free, mut is_new_free) = (vec![true; old.len()], vec![true; new.len()]);
    pairs.retain(|&(a, b)| {
        let is_free = is_old_free[a] && is_new_free[b];
        if is_free {
            (is_old_free[a], is_new_free[b]) = (false, false);
        }
        is_free
    });
    pairs
}
