//! Sends wait for their receives to be posted, and uneven work does not explain it.

use rankle_replay::Scenario;

use super::Case;
use crate::figures::{Finding, WaitKind};
use crate::whatif::Fix;

pub(super) const ID: &str = "late-receiver";

const ADVICE: &str = "A large or synchronous send cannot end before its receive is posted. Post it early with MPI_Irecv, or send with MPI_Isend and wait later.";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let finding = case.unexplained_waits(
        WaitKind::LateReceiver,
        case.figures.waits.late_receiver_s?,
        "Receives are posted late",
    )?;
    Some(Finding { advice: ADVICE.into(), ..finding })
}

pub(super) fn fix(_: &Case, _: &Finding) -> Fix {
    Scenario { skips_receivers: true, ..Scenario::default() }.into()
}

#[cfg(test)]
mod tests {
    use rankle_trace::format::calls::RawAction;
    use rankle_trace::{ActionKind, RankBuilder, ms};

    use super::super::testing::*;

    #[test]
    fn the_receiver_and_its_line_are_blamed() {
        let send = RawAction {
            comm: RankBuilder::WORLD,
            peer: 1,
            tag: 0,
            ..RawAction::new(ActionKind::Send)
        };
        let found = findings(pair(|rank, r| match rank {
            0 => r.at(1).call("MPI_Ssend", ms(10), [send]).compute(ms(10)).allreduce(8),
            _ => r.compute(ms(10)).at(2).recv(0, 0).at(1).allreduce(8),
        }));
        let finding = found.iter().find(|finding| finding.id == super::ID).unwrap();
        assert_cost(finding, 0.5);
        assert_gain(finding, 1.0);
        assert_eq!(
            (&finding.ranks[..], finding.place.source.as_deref()),
            (&[1][..], Some("built.c:2"))
        );
    }
}
