//! Rebuilds every version, and checks it against what was saved.

use std::collections::HashMap;

use super::{Archive, State, VersionInfo};
use crate::error::Result;
use crate::format::name::SaveId;
use crate::memory::{Buffer, usual_budget_bytes};
use crate::restore::{History, HostTarget, Reader};
use crate::threads::Workers;

/// The last version of as many regions as fit, so that a chain is read once and not once a link.
struct Contents {
    known: HashMap<String, (SaveId, Buffer)>,
    free_bytes: u64,
}

impl Contents {
    fn check(&mut self, id: SaveId, history: &History, workers: &Workers) -> Result<()> {
        let (name, size_bytes) = (&history.record().name, history.size_bytes());
        let earlier = self.known.remove(name);
        self.free_bytes += earlier.as_ref().map_or(0, |(_, content)| content.len() as u64);
        let content = match earlier.filter(|(before, _)| history.is_one_delta_after(*before)) {
            Some((_, mut content)) => {
                history.advance(&mut HostTarget::new(0, &mut content, workers), workers)?;
                content
            }
            None => {
                history.check_blocks(workers)?;
                if size_bytes > self.free_bytes {
                    return history.check_content(workers);
                }
                let mut content = Buffer::zeroed(size_bytes as usize)?;
                history.restore(&mut HostTarget::new(0, &mut content, workers), workers)?;
                content
            }
        };
        self.free_bytes -= size_bytes;
        self.known.insert(name.clone(), (id, content));
        Ok(())
    }
}

impl Archive {
    /// The versions, oldest first, each either intact or damaged.
    pub fn verify(&self) -> Result<Vec<VersionInfo>> {
        self.without_pruned(self.verify_these(self.offered()?)?)
    }

    pub(super) fn verify_these(
        &self,
        ids: impl IntoIterator<Item = SaveId>,
    ) -> Result<Vec<(SaveId, VersionInfo)>> {
        let mut versions =
            ids.into_iter().map(|id| self.describe(id)).collect::<Result<Vec<_>>>()?;
        let all_parts: f64 = versions.iter().map(|(id, _)| f64::from(id.ranks)).sum();
        let mut done_parts = 0.0;
        for rank in 0..versions.iter().map(|(id, _)| id.ranks).max().unwrap_or(0) {
            let mut reader = Reader::new(&self.tiers, rank);
            let mut contents =
                Contents { known: HashMap::new(), free_bytes: usual_budget_bytes(1) };
            for (id, info) in
                versions.iter_mut().filter(|it| rank < it.0.ranks && it.1.problem.is_none())
            {
                reader.forget_before(id.root);
                info.note(
                    reader.for_each_history(*id, |it| contents.check(*id, &it, &self.workers)),
                )?;
                done_parts += 1.0;
                (self.progress)(done_parts / all_parts);
            }
        }
        versions
            .iter_mut()
            .filter(|it| it.1.problem.is_none())
            .for_each(|it| it.1.state = State::Intact);
        Ok(versions)
    }
}
