//! The verdict on one screen.

mod causes;
mod diff;
mod fold;
mod gpu;
pub(crate) mod halo;
mod messages;
mod mpi_time;
mod overview;
mod prediction;
mod profile;
mod scaling;
mod screen;

use rankle_analysis::figures::Figures;

use crate::last_calls;
pub use diff::diff_terminal;
pub use fold::fold_terminal;
pub use prediction::prediction_terminal;
pub use scaling::scaling_terminal;
use screen::Screen;

const MAX_LINES: usize = 40;
const MIN_COLUMNS: usize = 60;
const MAX_COLUMNS: usize = 120;

/// How many entries each list may show.
struct Detail {
    /// Of functions, and of call sites.
    rows: usize,
    /// The most ranks for which the whole matrix is drawn.
    grid_ranks: u32,
    stops: usize,
    sentences: usize,
    /// The findings that come with their advice.
    explained: usize,
    warnings: usize,
}

/// The first that fits is used. Tables give way before what may explain a failure.
#[rustfmt::skip]
const DETAILS: [Detail; 6] = [
    Detail { rows: 5, grid_ranks: 4, stops: 8, sentences: 5, explained: 3, warnings: 8 },
    Detail { rows: 4, grid_ranks: 4, stops: 8, sentences: 5, explained: 2, warnings: 8 },
    Detail { rows: 3, grid_ranks: 0, stops: 8, sentences: 4, explained: 2, warnings: 6 },
    Detail { rows: 2, grid_ranks: 0, stops: 6, sentences: 3, explained: 1, warnings: 4 },
    Detail { rows: 1, grid_ranks: 0, stops: 3, sentences: 2, explained: 1, warnings: 3 },
    Detail { rows: 1, grid_ranks: 0, stops: 1, sentences: 1, explained: 0, warnings: 1 },
];

/// The verdict in about 40 lines, for any number of ranks.
///
/// `width` is the terminal's, in columns, of which 60 to 120 are used. The text holds ANSI styles,
/// so print it through `anstream`.
pub fn terminal(figures: &Figures, width: usize) -> String {
    let stops = last_calls::groups(&figures.last_calls);
    let mut text = String::new();
    for detail in &DETAILS {
        let mut screen = Screen::new(width.clamp(MIN_COLUMNS, MAX_COLUMNS));
        overview::title(&mut screen, figures);
        overview::unfinished(&mut screen, figures, &stops, detail.stops);
        causes::verdict(&mut screen, figures, detail.sentences, detail.explained);
        overview::efficiency(&mut screen, figures);
        gpu::overview(&mut screen, figures);
        prediction::tolerance(&mut screen, figures.curves.as_ref());
        causes::iterations(&mut screen, figures);
        causes::waits(&mut screen, figures);
        gpu::exchanges(&mut screen, figures, detail.rows);
        let is_imported = figures.run.imported.is_some();
        let (has_mpi, has_places) = (
            !figures.mpi.calls.is_empty(),
            figures.mpi.call_sites.iter().any(|it| it.place != Default::default()),
        );
        if has_mpi || !is_imported {
            mpi_time::functions(&mut screen, &figures.mpi, detail.rows);
        }
        if has_places || !is_imported {
            mpi_time::call_sites(&mut screen, &figures.mpi, detail.rows);
        }
        profile::regions(&mut screen, figures, detail.rows);
        screen.gap();
        if has_mpi || !is_imported || figures.messages.count > Some(0) {
            messages::messages(&mut screen, figures, detail.grid_ranks);
        }
        messages::io(&mut screen, "MPI-IO", &figures.io);
        messages::io(&mut screen, "File I/O", &figures.file_io.total);
        profile::others(&mut screen, figures);
        overview::trust(&mut screen, figures);
        overview::remarks(&mut screen, [&figures.warnings, &figures.notes], detail.warnings);
        text = screen.finish();
        if text.lines().count() <= MAX_LINES {
            break;
        }
    }
    text
}
