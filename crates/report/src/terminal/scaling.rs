//! Measured and predicted runs in one table, with a plot of their efficiency.

use rankle_analysis::scale::{Mode, Scaling};
use rankle_analysis::units::{count, percent, seconds};

use super::screen::{BOLD, PLAIN, Screen};
use super::{MAX_COLUMNS, MIN_COLUMNS, overview};

const BAR_CELLS: usize = 20;
const MAX_REMARKS: usize = 8;

/// Solid up to the interval, and shaded within it.
fn bar([low, high]: [f64; 2]) -> String {
    let [low, high] =
        [low, high].map(|it| (it.clamp(0.0, 1.0) * BAR_CELLS as f64).round() as usize);
    format!("{:BAR_CELLS$}", "█".repeat(low) + &"░".repeat(high.saturating_sub(low)))
}

/// The fits on one screen. `width` and the styles are as in [`super::terminal`].
pub fn scaling_terminal(scaling: &Scaling, width: usize) -> String {
    let mut screen = Screen::new(width.clamp(MIN_COLUMNS, MAX_COLUMNS));
    scaling.summary.iter().for_each(|sentence| screen.hanging(BOLD, "• ", sentence, 3));
    screen.gap();
    let mode = if scaling.mode == Mode::Strong { "strong" } else { "weak" };
    screen.line(
        BOLD,
        &format!("{:>10}  {:44}run time, {mode} scaling", "ranks", "parallel efficiency"),
    );
    for run in &scaling.runs {
        let (ranks, efficiency) = (count(run.ranks.into()), run.parallel_efficiency);
        let (bar, time) = (bar([efficiency; 2]), seconds(run.runtime_s));
        screen.line(
            PLAIN,
            &format!("{ranks:>10}  {bar}{:>7} {:16}{time}", percent(efficiency), "measured"),
        );
    }
    let mut predictions = Vec::from_iter(&scaling.predictions);
    predictions.sort_by_key(|it| it.ranks);
    for at in &predictions {
        let (ranks, bar) = (count(at.ranks.into()), bar(at.parallel_efficiency_interval));
        let interval = at.parallel_efficiency_interval.map(percent).join("-");
        let time = format!(
            "{} ({})",
            seconds(at.runtime_s),
            at.runtime_interval_s.map(seconds).join(" to ")
        );
        screen.line(
            PLAIN,
            &format!(
                "{ranks:>10}  {bar}{:>7} {interval:16}{time}",
                percent(at.parallel_efficiency)
            ),
        );
    }

    screen.gap();
    let cells = |cell: &dyn Fn(usize) -> String| {
        String::from_iter((0..scaling.factors.len()).map(|at| format!("{:>14}", cell(at))))
    };
    screen.line(
        BOLD,
        &format!("{:>10}{}", "ranks", cells(&|at| scaling.factors[at].name.replace('_', " "))),
    );
    let measured = scaling.runs.iter().map(|it| (count(it.ranks.into()), &it.factors));
    for (ranks, factors) in measured
        .chain(predictions.iter().map(|it| (format!("→ {}", count(it.ranks.into())), &it.factors)))
    {
        screen.line(PLAIN, &format!("{ranks:>10}{}", cells(&|at| percent(factors[at]))));
    }
    screen.line(
        PLAIN,
        &format!("{:>10}{}", "best fit", cells(&|at| format!("{:?}", scaling.factors[at].model))),
    );
    overview::remarks(&mut screen, [&scaling.warnings, &scaling.notes], MAX_REMARKS);
    screen.finish()
}
