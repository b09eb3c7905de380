//! The first line: `#Paraver (DATE):DURATION[_ns]:NODES:APPLICATIONS:TASKS(THREADS:NODE,…),…`.

use crate::TimeUnit;

pub(super) struct Task {
    pub threads: u32,
    /// From 1, or 0 for none.
    pub node: u32,
}

pub(super) struct Header {
    pub duration: u64,
    /// `None` means microseconds.
    pub unit: Option<TimeUnit>,
    pub applications: Vec<Vec<Task>>,
}

pub(super) fn is_header(line: &[u8]) -> bool {
    line.get(..8).is_some_and(|start| start.eq_ignore_ascii_case(b"#Paraver"))
        && line[8..].trim_ascii_start().starts_with(b"(")
}

impl Header {
    pub fn parse(line: &[u8]) -> Option<Self> {
        let line = String::from_utf8_lossy(line);
        let mut depth = 0;
        let mut fields = line.split(|letter| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            letter == ':' && depth == 0
        });
        let duration = fields.nth(1)?;
        let (duration, unit) = match duration.split_once('_') {
            Some((duration, unit)) => (duration, Some(unit.parse().ok()?)),
            None => (duration, None),
        };
        let count: usize = fields.nth(1)?.trim().parse().ok()?;
        // Some tools part the applications with commas, so only the brackets count.
        let lists = fields.flat_map(|field| field.split('(').skip(1));
        let applications = lists.map(tasks).collect::<Option<Vec<_>>>()?;
        let duration = duration.trim().parse().ok()?;
        (count > 0 && applications.len() == count).then_some(Self { duration, unit, applications })
    }
}

fn tasks(application: &str) -> Option<Vec<Task>> {
    let (list, _) = application.split_once(')')?;
    let task = |task: &str| {
        let (threads, node) = task.split_once(':')?;
        Some(Task { threads: threads.trim().parse().ok()?, node: node.trim().parse().ok()? })
    };
    list.split(',').map(task).collect()
}
