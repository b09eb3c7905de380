//! Sends wait for their receives to be posted, and uneven work does not explain it.

use super::{Case, NOTABLE_SHARE, culprits, wait_in_words};
use crate::figures::{Finding, WaitKind};
use crate::place;

pub(super) const ID: &str = "late-receiver";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let unexplained_s =
        case.unexplained_wait_s(WaitKind::LateReceiver, case.figures.waits.late_receiver_s)?;
    let cost_s = case.notable_beyond_cores(unexplained_s, NOTABLE_SHARE)?;
    let causes = || case.causes(WaitKind::LateReceiver).filter(|cause| !cause.is_file_io);
    let worst = causes().next()?;
    Some(Finding {
        headline: format!(
            "Receives are posted late: the mean rank waits {} for them, most in {}.",
            case.cost_in_words(cost_s),
            place::code_in_words(&worst.waits_in)
        ),
        cost_s,
        ranks: culprits(worst),
        place: worst.caused_by.place.clone(),
        evidence: causes().take(3).map(wait_in_words).collect(),
        advice: "A large or synchronous send cannot end before its receive is posted. Post it early with MPI_Irecv, or send with MPI_Isend and wait later.".into(),
        ..Finding::default()
    })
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
        assert_eq!(
            (&finding.ranks[..], finding.place.source.as_deref()),
            (&[1][..], Some("built.c:2"))
        );
    }
}
