//! Alltoall. Between nodes, the leader of each outermost group gathers its members' rows, swaps
//! one message with each other leader, and scatters the new rows.

use std::ops::Range;

use rankle_topology::multilevel::{Blocks, Call, Method};
use rankle_topology::schedule::Collective;

use super::blocks::Work;
use super::{Outcome, Team, or_native};
use crate::data::{Kernel, Scratch, View};
use crate::node::Part;
use crate::request::Reader;

impl Team {
    /// # Safety
    /// As for [`Team::carry_out`].
    pub(super) unsafe fn alltoall(&mut self, reader: &mut Reader) -> Outcome {
        // SAFETY: The caller vouches for the arguments. Even blocks lie in a view without gaps.
        unsafe {
            let [sent, received] = &or_native!(reader.exchanged());
            let row_bytes = sent.block_bytes(0) * sent.blocks;
            let method = or_native!(self.choose(Collective::Alltoall, row_bytes));
            let (sent, received) =
                (View::to_read(sent, &self.stager)?, View::to_write(received, &self.stager));
            match self.node.as_ref().filter(|_| self.hierarchy.is_one_node()) {
                Some(node) => node.alltoall(
                    |it| sent.block(self.member_on_node(it)),
                    |it| received.block(self.member_on_node(it)),
                ),
                None => {
                    let row = |view: &View| Part { size_bytes: row_bytes, ..view.block(0) };
                    self.alltoall_by_leaders(&method, row(&sent), row(&received));
                }
            }
            received.store().map(|()| true)
        }
    }

    unsafe fn alltoall_by_leaders(&mut self, method: &Method, sent: Part, received: Part) {
        let blocks = Blocks::Even(sent.size_bytes as u64);
        let call = |collective| Call { collective, root: 0, blocks, element_bytes: 1 };
        let me = self.hierarchy.position_of(self.me);
        let led = self.hierarchy.top_groups().find(|group| group.start == me);
        let rows = self.prepare(&call(Collective::Gather), method, self.leads(None), false);
        // SAFETY: The caller vouches for the rows. A scatter's plan touches the same as a gather's.
        unsafe {
            self.collect(None, sent, &rows);
            if let Some(group) = led {
                self.swap_rows(group, &rows, sent.size_bytes / self.hierarchy.size() as usize);
            }
            self.make_plan(&call(Collective::Scatter), method);
            self.hand_out(None, &rows, received, &Kernel::NONE);
        }
    }

    /// Turns the rows that a group sends into those that it receives.
    unsafe fn swap_rows(&mut self, group: Range<u32>, rows: &Work, part_bytes: usize) {
        let half_bytes = group.len() * self.hierarchy.size() as usize * part_bytes;
        let messages = Scratch::new(2 * half_bytes);
        self.hierarchy.plan_exchange(part_bytes as u64, self.me, &mut self.plan);
        // In a message, parts lie by sender and then by receiver.
        let in_message = |half: usize, other: &Range<u32>, index: usize| {
            let offset =
                half * half_bytes + (group.len() * other.start as usize + index) * part_bytes;
            messages.part.slice(offset, part_bytes)
        };
        let in_row = |team: &Self, own: u32, other: u32| {
            rows.at(own).slice(team.hierarchy.member_at(other) as usize * part_bytes, part_bytes)
        };
        let pairs = |from: &Range<u32>, to: &Range<u32>| {
            let to = to.clone();
            from.clone().flat_map(move |sender| to.clone().map(move |it| (sender, it))).enumerate()
        };
        // SAFETY: The leader holds its group's rows, and each half has a part for each of their parts.
        unsafe {
            for other in self.hierarchy.top_groups() {
                for (index, (sender, receiver)) in pairs(&group, &other) {
                    in_message(0, &other, index).fill_from(in_row(self, sender, receiver).address);
                }
            }
            self.run_plan(messages.part.address, &Kernel::NONE, |_, _, _| {});
            for other in self.hierarchy.top_groups() {
                for (index, (sender, receiver)) in pairs(&other, &group) {
                    let source = in_message(usize::from(other != group), &other, index);
                    in_row(self, receiver, sender).fill_from(source.address);
                }
            }
        }
    }
}
