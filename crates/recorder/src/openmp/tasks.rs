//! Counts GCC's explicit tasks as work, also where a thread runs them while it waits.
//!
//! The runtime copies a task's data and writes into it, so the data cannot carry the real body.
//! Instead each body gets a function of its own here, which knows it.

use std::sync::{Once, OnceLock};

use super::Member;
use super::gomp::Body;
use super::runtimes::Runtime;
use crate::recording;
use crate::threads::unrecorded;

const SIDE: usize = 32;
const MAX_BODIES: usize = SIDE * SIDE;

static BODIES: [OnceLock<(usize, &Runtime)>; MAX_BODIES] = [const { OnceLock::new() }; MAX_BODIES];

macro_rules! stand_ins {
    ($($row:literal)*; $columns:tt) => { [$(stand_ins!($row $columns)),*] };
    ($row:literal [$($column:literal)*]) => { [$(stand_in::<$row, $column>),*] };
}

static STAND_INS: [[Body; SIDE]; SIDE] = stand_ins!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31;
    [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31]
);

unsafe extern "C-unwind" fn stand_in<const ROW: usize, const COLUMN: usize>(data: usize) {
    // SAFETY: The runtime passes the data of the body that this stands in for.
    unsafe { run(data, ROW * SIDE + COLUMN) }
}

#[inline(never)]
unsafe fn run(data: usize, index: usize) {
    let Some(&(body, runtime)) = BODIES[index].get() else { return };
    let member = Member::current();
    let was_working = member.set_working(true);
    // SAFETY: The program gave this body for this data.
    member.run(Some(runtime), || unsafe { std::mem::transmute::<usize, Body>(body)(data) });
    member.set_working(was_working);
}

/// A function that runs `body` as work.
pub fn timed(body: usize, runtime: &'static Runtime) -> Option<usize> {
    static WARNING: Once = Once::new();
    let mut indices = (0..MAX_BODIES).map(|step| (body / 16 + step) % MAX_BODIES);
    // A library that is loaded later can have a body at the same address, for another runtime.
    let is_same = |it: &(usize, &Runtime)| it.0 == body && std::ptr::eq(it.1, runtime);
    let found = indices.find(|&index| is_same(BODIES[index].get_or_init(|| (body, runtime))));
    if let (None, Some(recording)) = (found, recording::active()) {
        let text = || format!("beyond {MAX_BODIES} task constructs, tasks may count as waiting");
        WARNING.call_once(|| unrecorded(|| recording.warn(text())));
    }
    found.map(|index| STAND_INS[index / SIDE][index % SIDE] as usize)
}
