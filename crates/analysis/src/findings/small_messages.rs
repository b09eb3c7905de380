//! The time in MPI goes to the number of messages, and not to their size.

use rankle_replay::Scenario;

use super::{COMMON_LOSS_SHARE, Case, data_transfer};
use crate::figures::Finding;
use crate::units::{bytes, count, percent};
use crate::whatif::Fix;

pub(super) const ID: &str = "small-messages";

/// Below this size a message costs its latency, whatever it holds.
const SMALL_BYTES: u64 = 1024;
/// With fewer than this a rank and second, their latency cannot add up to much.
const MANY_PER_S: f64 = 20_000.0;

pub(super) fn find(case: &Case) -> Option<Finding> {
    let cost_s = case.notable_beyond_cores(case.transfer_s()?, COMMON_LOSS_SHARE)?;
    let messages = &case.figures.messages;
    let small = messages.sizes.iter().filter(|class| class.max_bytes < SMALL_BYTES);
    let small = small.map(|class| class.count).sum::<u64>() as f64;
    let (share, per_s) =
        (small / messages.count? as f64, case.per_rank(small) / case.figures.duration_s);
    let (site, evidence) =
        data_transfer::busiest_site(case).filter(|_| share > 0.5 && per_s > MANY_PER_S)?;
    let sizes = format!(
        "{} of the messages are under {}, and a rank sends {} of them a second.",
        percent(share),
        bytes(SMALL_BYTES),
        count(per_s as u64)
    );
    Some(Finding {
        headline: format!(
            "There are many small messages, and MPI takes {} beyond all waiting.",
            case.cost_in_words(cost_s)
        ),
        cost_s,
        place: site.place.clone(),
        evidence: vec![sizes, evidence],
        advice: "Pack what goes to one rank into one message, or exchange a wider halo less often."
            .into(),
        ..Finding::default()
    })
}

pub(super) fn fix(_: &Case, _: &Finding) -> Fix {
    Scenario { frees_small_messages: true, ..Scenario::default() }.into()
}

#[cfg(test)]
mod tests {
    use rankle_trace::us;

    use super::super::testing::*;

    #[test]
    fn only_small_messages_are_blamed_for_their_number() {
        let run = |bytes| {
            pair(|rank, r| {
                r.repeat(5, |r| r.compute(us(20)).send(1 - rank, bytes).recv(1 - rank, bytes))
            })
            .latency(us(20))
        };
        assert_eq!(ids(&findings(run(8))), [super::ID]);
        assert_eq!(ids(&findings(run(1 << 16))), ["data-transfer"]);
    }
}
