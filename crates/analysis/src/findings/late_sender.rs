//! Ranks wait for messages that have not been sent yet, and uneven work does not explain it.

use rankle_replay::Scenario;

use super::Case;
use crate::figures::{Finding, WaitKind};
use crate::whatif::Fix;

pub(super) const ID: &str = "late-sender";

const ADVICE: &str = "Compute what others need first and send it at once, or receive with MPI_Irecv and do other work before waiting.";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let finding = case.unexplained_waits(
        WaitKind::LateSender,
        case.figures.waits.late_sender_s?,
        "Messages are sent late",
    )?;
    Some(Finding { advice: ADVICE.into(), ..finding })
}

pub(super) fn fix(_: &Case, _: &Finding) -> Fix {
    Scenario { skips_senders: true, ..Scenario::default() }.into()
}

#[cfg(test)]
mod tests {
    use rankle_trace::ms;

    use super::super::testing::*;

    #[test]
    fn the_sender_and_its_line_are_blamed() {
        let found = findings(pair(|rank, r| match rank {
            0 => r.at(1).recv(1, 8).compute(ms(10)).allreduce(8),
            _ => r.compute(ms(4)).at(2).send(0, 8).compute(ms(6)).at(1).allreduce(8),
        }));
        let finding = found.iter().find(|finding| finding.id == super::ID).unwrap();
        assert_cost(finding, 0.2);
        assert_gain(finding, 0.4);
        assert_eq!(
            (&finding.ranks[..], finding.place.source.as_deref()),
            (&[1][..], Some("built.c:2"))
        );
    }

    #[test]
    fn waits_for_a_heavy_sender_are_its_imbalance() {
        let found = findings(pair(|rank, r| {
            r.compute(ms(10 + 10 * u64::from(rank))).send(1 - rank, 8).recv(1 - rank, 8)
        }));
        assert_eq!(ids(&found), ["load-imbalance"]);
    }
}
