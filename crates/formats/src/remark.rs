//! One line in each of Rankle's exports, which says what the format has no place for. Without it a
//! size that was never known would come back as 0.

use rankle_trace::{Lacks, Trace};

use crate::import::Import;

const START: &str = "Written by Rankle.";

fn words(lacks: &mut Lacks) -> [(&'static str, &mut bool); 7] {
    [
        ("no-messages", &mut lacks.messages),
        ("no-message-sizes", &mut lacks.message_sizes),
        ("no-collective-sizes", &mut lacks.collective_sizes),
        ("no-collective-partners", &mut lacks.collective_partners),
        ("no-arrivals", &mut lacks.arrivals),
        ("no-requests", &mut lacks.requests),
        ("no-waiting", &mut lacks.waiting),
    ]
}

pub(crate) fn of(trace: &Trace) -> String {
    let (mut text, mut lacks) = (START.to_owned(), trace.lacks());
    text.extend(words(&mut lacks).into_iter().filter(|it| *it.1).flat_map(|it| [" ", it.0]));
    text.extend(trace.origin().map(|it| format!(" duration-ns={}", it.duration_ns)));
    let is_cut = |(_, it): (_, &rankle_trace::Process)| it.ending != rankle_trace::Ending::Finished;
    text + if trace.is_damaged() || trace.recorded().any(is_cut) { " incomplete" } else { "" }
}

impl Import {
    /// False if it is another text.
    pub fn take_remark(&mut self, text: &[u8]) -> bool {
        let Some(rest) = text.trim_ascii().strip_prefix(START.as_bytes()) else { return false };
        for word in String::from_utf8_lossy(rest).split(' ') {
            words(&mut self.origin.lacks).into_iter().for_each(|it| *it.1 |= it.0 == word);
            if let Some(Ok(duration_ns)) = word.strip_prefix("duration-ns=").map(str::parse) {
                self.touch(0);
                self.touch(duration_ns);
            }
            if word == "incomplete" {
                self.is_damaged = true;
                self.warnings.push("It was exported from a trace that was incomplete.".into());
            }
        }
        true
    }
}
