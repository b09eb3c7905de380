//! Shows that long work goes on: a bar on a terminal, and a line now and then in a job's log.

use std::cell::{Cell, OnceCell};
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::messages;

const BAR_AFTER: Duration = Duration::from_millis(300);
const LINE_EVERY: Duration = Duration::from_secs(10);

pub struct Progress {
    started: Instant,
    last_line: Cell<Instant>,
    bar: OnceCell<ProgressBar>,
    is_silent: bool,
}

impl Progress {
    pub fn start() -> Self {
        Self {
            started: Instant::now(),
            last_line: Instant::now().into(),
            bar: OnceCell::new(),
            is_silent: false,
        }
    }

    pub fn silent() -> Self {
        let mut progress = Self::start();
        progress.is_silent = true;
        progress
    }

    /// `done` runs from 0 to 1.
    pub fn show(&self, step: &str, done: f64) {
        let percent = (done * 100.0) as u64;
        if self.is_silent || self.started.elapsed() < BAR_AFTER {
        } else if self.bar.get().is_some() || std::io::stderr().is_terminal() {
            let bar = self.bar.get_or_init(|| {
                let style = ProgressStyle::with_template("{msg} [{bar:30}] {pos}%");
                ProgressBar::new(100).with_style(
                    style.map_or(ProgressStyle::default_bar(), |it| it.progress_chars("=> ")),
                )
            });
            if bar.position() != percent || bar.message() != step {
                bar.set_message(rankle_report::plain_text(step));
                bar.set_position(percent);
            }
        } else if self.last_line.get().elapsed() > LINE_EVERY {
            self.last_line.set(Instant::now());
            messages::note(&format!("{step}: {percent}%"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.get().into_iter().for_each(ProgressBar::finish_and_clear);
    }
}
