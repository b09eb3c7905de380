//! The findings, the main loop, the waits and the threads.

use rankle_analysis::figures::{Figures, Pattern};
use rankle_analysis::units::{counted, or_unknown, percent, seconds};

use super::screen::{BOLD, PLAIN, Screen};
use crate::names;

const MAX_SENTENCE_LINES: usize = 4;
const MAX_PLACE_COLUMNS: usize = 50;

/// The verdict's sentences. The first `explained` findings among them come with place and advice.
pub(super) fn verdict(screen: &mut Screen, figures: &Figures, limit: usize, explained: usize) {
    screen.gap();
    for sentence in figures.summary.iter().take(limit) {
        let mut findings = figures.findings.iter().enumerate();
        let Some((number, finding)) = findings.find(|(_, it)| it.headline == *sentence) else {
            screen.hanging(BOLD, "• ", sentence, MAX_SENTENCE_LINES);
            continue;
        };
        match finding.gain_s {
            Some(gain_s) => {
                let share = percent(gain_s / figures.window.duration_s);
                screen.line(
                    BOLD,
                    &format!(
                        "• {}: a fix wins {} ({share} of the run)",
                        finding.id,
                        seconds(gain_s)
                    ),
                );
                screen.hanging(PLAIN, "    ", sentence, MAX_SENTENCE_LINES);
            }
            None => {
                screen.hanging(BOLD, &format!("• {}: ", finding.id), sentence, MAX_SENTENCE_LINES)
            }
        }
        if number < explained {
            let has_place = finding.place != Default::default();
            let place = has_place.then(|| names::place(&finding.place, MAX_PLACE_COLUMNS));
            let place = place.map_or(String::new(), |place| format!(" See {place}."));
            let extra = finding.extra_time.as_ref().map_or(String::new(), |it| {
                let place = names::routine(&it.function, it.source.as_deref(), MAX_PLACE_COLUMNS);
                format!("The most extra time is in {place}. ")
            });
            screen.hanging(
                PLAIN,
                "    ",
                &format!("{extra}{}{place}", finding.advice),
                MAX_SENTENCE_LINES,
            );
        }
    }
}

pub(super) fn iterations(screen: &mut Screen, figures: &Figures) {
    let (iterations, course) = (&figures.iterations, &figures.iterations.course);
    let Some(count) = iterations.count else { return };
    let mean_s = iterations.duration_s.iter().sum::<f64>() / count as f64;
    let mut phrases = vec![format!("{} of {}", counted(count, "iteration"), seconds(mean_s))];
    phrases.extend(course.lost_s.map(|lost_s| {
        let pattern = match course.pattern {
            Some(Pattern::Even) => return "even loads".to_owned(),
            Some(Pattern::Static) => " (static)",
            Some(Pattern::Moving) => " (moving)",
            Some(Pattern::Noise) => " (noise)",
            None => "",
        };
        format!("{} of imbalance{pattern}", seconds(lost_s))
    }));
    screen.field("Main loop", &phrases, ", ");
}

pub(super) fn waits(screen: &mut Screen, figures: &Figures) {
    let waits = &figures.waits;
    if waits.collective_s.is_none() || figures.ranks < 2 {
        return;
    }
    let phrases = [
        format!("late senders {}", or_unknown(waits.late_sender_s, seconds)),
        format!("late receivers {}", or_unknown(waits.late_receiver_s, seconds)),
        format!("collectives {}", or_unknown(waits.collective_s, seconds)),
    ];
    let estimated = figures.scaled.as_ref().map(|_| "all estimated".to_owned());
    screen.field("Waits", &Vec::from_iter(phrases.into_iter().chain(estimated)), ", ");
}

pub(super) fn threads(screen: &mut Screen, figures: &Figures) {
    let (Some(openmp), efficiency) = (&figures.openmp, &figures.efficiency) else { return };
    let product = [
        format!(
            "{} with {}",
            or_unknown(efficiency.openmp, percent),
            counted(openmp.threads.into(), "thread")
        ),
        format!("= serial {}", or_unknown(efficiency.openmp_serial, percent)),
        format!("× load balance {}", or_unknown(efficiency.openmp_load_balance, percent)),
        format!("× scheduling {}", or_unknown(efficiency.openmp_scheduling, percent)),
    ];
    screen.field("OpenMP", &product, " ");
}
