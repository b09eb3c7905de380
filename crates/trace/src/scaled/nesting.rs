//! The regions that a thread is in. Calls are summed apart for each *context*, so that the time in
//! a region stays exact.

use rustc_hash::FxHashMap;

use super::loop_map::LoopMap;
use crate::SiteKind;

/// Deeper regions than this are begins that lack their ends.
const MAX_DEPTH: usize = 64;
const MAX_CONTEXTS: usize = 1 << 16;
/// Far more than a recorder defines.
const MAX_SITES: u32 = 1 << 22;

/// What a site's calls are. The numbers stand for the regions' names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    #[default]
    Mpi,
    File,
    Mark,
    Begin(u32),
    End(u32),
}

/// One process's sites.
#[derive(Default)]
pub(super) struct Roles {
    by_site: Vec<Role>,
    /// Parallel regions have no name.
    names: FxHashMap<Option<String>, u32>,
    /// By name, a site that ends the region.
    ends: FxHashMap<u32, u32>,
}

impl Roles {
    pub fn define(&mut self, site: u32, kind: SiteKind, call: &str) {
        let mut name = |is_named: bool| {
            let next = self.names.len() as u32;
            *self.names.entry(is_named.then(|| call.into())).or_insert(next)
        };
        let role = match kind {
            SiteKind::Mpi | SiteKind::Idle | SiteKind::Message => return,
            _ if site >= MAX_SITES => return,
            SiteKind::FileIo => Role::File,
            SiteKind::IterationBegin | SiteKind::IterationEnd => Role::Mark,
            SiteKind::RegionBegin | SiteKind::ParallelBegin => {
                Role::Begin(name(kind == SiteKind::RegionBegin))
            }
            SiteKind::RegionEnd | SiteKind::ParallelEnd => {
                Role::End(name(kind == SiteKind::RegionEnd))
            }
        };
        if let Role::End(name) = role {
            self.ends.entry(name).or_insert(site);
        }
        self.by_site.resize(self.by_site.len().max(site as usize + 1), Role::Mpi);
        self.by_site[site as usize] = role;
    }

    #[inline]
    pub fn of(&self, site: u32) -> Role {
        self.by_site.get(site as usize).copied().unwrap_or_default()
    }

    pub fn closes(&self, end: u32, begin: u32) -> bool {
        matches!((self.of(begin), self.of(end)), (Role::Begin(one), Role::End(other)) if one == other)
    }

    pub fn end_of(&self, begin: u32) -> Option<u32> {
        let Role::Begin(name) = self.of(begin) else { return None };
        self.ends.get(&name).copied()
    }

    pub fn is_parallel(&self, begin: u32) -> bool {
        self.names.get(&None).is_some_and(|&name| self.of(begin) == Role::Begin(name))
    }
}

/// A region that has begun.
#[derive(Clone, Copy)]
pub(super) struct Open {
    pub site: u32,
    pub start_ticks: u64,
    context: u32,
}

/// Contexts are numbered from 1, and 0 is outside all regions.
#[derive(Default)]
pub(super) struct Nesting {
    /// By the context around it, and the site that begins it.
    contexts: LoopMap<(u32, u32), ()>,
    pub open: Vec<Open>,
}

impl Nesting {
    #[inline]
    pub fn context(&self) -> u32 {
        self.open.last().map_or(0, |it| it.context)
    }

    pub fn begin(&mut self, site: u32, start_ticks: u64) {
        if self.open.len() < MAX_DEPTH && self.contexts.len() < MAX_CONTEXTS {
            let context = 1 + self.contexts.place((self.context(), site)) as u32;
            self.open.push(Open { site, start_ticks, context });
        }
    }

    /// Gives the region that ends.
    pub fn end(&mut self, site: u32, roles: &Roles) -> Option<Open> {
        let at = self.open.iter().rposition(|it| roles.closes(site, it.site))?;
        let (within, ended) = (self.open.split_off(at + 1), self.open.pop());
        within.into_iter().for_each(|it| self.begin(it.site, it.start_ticks));
        ended
    }

    /// The begins that lead into a context, the outermost first.
    pub fn path(&self, mut context: u32) -> Vec<u32> {
        let mut path = Vec::new();
        while let Some(place) = context.checked_sub(1) {
            let site;
            (context, site) = self.contexts.key(place as usize);
            path.insert(0, site);
        }
        path
    }
}
