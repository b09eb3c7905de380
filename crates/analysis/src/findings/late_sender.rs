//! Ranks wait for messages that have not been sent yet, and uneven work does not explain it.

use super::{Case, NOTABLE_SHARE, culprits, wait_in_words};
use crate::figures::{Finding, WaitKind};
use crate::place;

pub(super) const ID: &str = "late-sender";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let unexplained_s =
        case.unexplained_wait_s(WaitKind::LateSender, case.figures.waits.late_sender_s)?;
    let cost_s = case.notable_beyond_cores(unexplained_s, NOTABLE_SHARE)?;
    let causes = || case.causes(WaitKind::LateSender).filter(|cause| !cause.is_file_io);
    let worst = causes().next()?;
    Some(Finding {
        headline: format!(
            "Messages are sent late: the mean rank waits {} for them, most in {}.",
            case.cost_in_words(cost_s),
            place::code_in_words(&worst.waits_in)
        ),
        cost_s,
        ranks: culprits(worst),
        place: worst.caused_by.place.clone(),
        evidence: causes().take(3).map(wait_in_words).collect(),
        advice: "Compute what others need first and send it at once, or receive with MPI_Irecv and do other work before waiting.".into(),
        ..Finding::default()
    })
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
