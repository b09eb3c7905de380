//! A line of the task runtime's options and, after it, a history. A few tasks then run with them.
#![cfg_attr(fuzzing, no_main)]

use rankle_tasks::{Runtime, Task};

fn check(bytes: &[u8]) {
    let (line, history) =
        bytes.split_at(bytes.iter().position(|&it| it == b'\n').unwrap_or(bytes.len()));
    let Ok(options) = str::from_utf8(line) else { return };
    let (history, report) = (rankle_fuzz::file_of(history), rankle_fuzz::file_of(&[]));
    // Later options win, so no other file is written and no device opened.
    let options = format!(
        "fit_budget=0,{options},threads=1,devices=none,history={},report={}",
        history.path().display(),
        report.path().display()
    );
    let Ok(mut runtime) = Runtime::new(&options) else { return };
    let mut values = [0_u64; 64];
    // An injected fault may end a task.
    let _ = runtime.scope(|scope| {
        for part in scope.split(&mut values, 24) {
            scope.submit(Task::new("count", part.inout(), |part| part[0] += 1));
        }
    });
    runtime.close().unwrap();
}

rankle_fuzz::target!(check);
