//! One event of the file.

use rustc_hash::FxHashMap;

use super::json::Value;
use super::samples::Samples;
use crate::slices::{Arguments, FlowEnd, Phase, Slice, Timeline};
use crate::{Error, TimeUnit};

/// So many asynchronous slices may be open at once.
const MAX_OPEN: usize = 1 << 18;
const NO_TIME: &str = "Events have no time that can be read, and are left out";

#[derive(Default)]
pub(super) struct Fields<'a> {
    phase: Value<'a>,
    name: Value<'a>,
    category: Value<'a>,
    pid: Value<'a>,
    tid: Value<'a>,
    time: Value<'a>,
    duration: Value<'a>,
    arguments: Value<'a>,
    id: Value<'a>,
    scope: Value<'a>,
    frame: Value<'a>,
    unit: Value<'a>,
}

impl<'a> Fields<'a> {
    pub fn of(object: Value<'a>) -> Self {
        let mut fields = Self::default();
        object.members(|key, value| fields.set(key, value));
        fields
    }

    #[inline]
    pub fn set(&mut self, key: &[u8], value: Value<'a>) {
        *match key {
            b"ph" => &mut self.phase,
            b"name" => &mut self.name,
            b"cat" => &mut self.category,
            b"pid" => &mut self.pid,
            b"tid" => &mut self.tid,
            b"ts" => &mut self.time,
            b"dur" => &mut self.duration,
            b"args" => &mut self.arguments,
            b"id" | b"id2" => &mut self.id,
            b"s" => &mut self.scope,
            b"sf" => &mut self.frame,
            b"unit" => &mut self.unit,
            _ => return,
        } = value;
    }

    pub fn has_phase(&self) -> bool {
        !self.phase.bare().is_empty()
    }
}

/// The begin of an asynchronous slice.
struct Begun {
    pid: Vec<u8>,
    name: Vec<u8>,
    time_ns: i64,
    position: u64,
}

pub(super) struct Events<'a> {
    pub timeline: &'a mut Timeline,
    pub samples: Samples,
    unit: TimeUnit,
    shift_ns: i64,
    /// By category and id, those that are open, the innermost last.
    begun: FxHashMap<Vec<u8>, Vec<Begun>>,
    open: usize,
}

impl<'a> Events<'a> {
    pub fn new(timeline: &'a mut Timeline, unit: TimeUnit, shift_ns: i64) -> Self {
        Self {
            timeline,
            samples: Samples::default(),
            unit,
            shift_ns,
            begun: Default::default(),
            open: 0,
        }
    }

    fn time_ns(&self, fields: &Fields) -> Option<i64> {
        self.unit.parse_ns(fields.time.bare()).map(|ns| ns + self.shift_ns)
    }

    pub fn sample(&mut self, fields: &Fields) {
        if let Some(time_ns) = self.time_ns(fields) {
            self.timeline.import.touch(time_ns);
            self.samples.add((fields.pid, fields.tid), time_ns, fields.frame);
        }
    }

    #[inline]
    pub fn take(&mut self, fields: &Fields, position: u64) -> Result<(), Error> {
        let (pid, tid, phase) = (fields.pid.bare(), fields.tid.bare(), fields.phase.bare());
        if phase == b"M" {
            return self.metadata(fields);
        }
        let Some(time_ns) = self.time_ns(fields) else {
            self.timeline.import.damage(NO_TIME, position);
            return Ok(());
        };
        let (name, category) = (&*fields.name.unescaped(), &*fields.category.unescaped());
        let phase = match phase {
            b"X" => match self.unit.parse_ns(fields.duration.bare()) {
                Some(duration_ns) => Phase::Whole { end_ns: time_ns.saturating_add(duration_ns) },
                None => {
                    self.timeline
                        .import
                        .problem("Slices have no duration, and add no time", position);
                    Phase::Whole { end_ns: time_ns }
                }
            },
            b"B" => Phase::Begin,
            b"E" => Phase::End,
            b"i" | b"I" | b"R" if !matches!(fields.scope.bare(), b"g" | b"p") => Phase::Instant,
            b"C" => return self.counters(fields, time_ns, position),
            b"b" | b"S" | b"e" | b"F" => return self.asynchronous(fields, time_ns, position),
            b"s" | b"f" => {
                let number = |keys: &[&str]| {
                    keys.iter().find_map(|it| fields.arguments.get(it).number::<u64>())
                };
                let (bytes, tag) =
                    (number(&["bytes", "size"]), number(&["tag"]).map(|it| it as i32));
                let (id, is_start) = (fields.id.bare(), phase == b"s");
                return self.timeline.flow(FlowEnd {
                    pid,
                    tid,
                    category,
                    id,
                    time_ns,
                    is_start,
                    bytes,
                    tag,
                    position,
                });
            }
            b"P" => {
                self.sample(fields);
                return Ok(());
            }
            _ => {
                self.timeline.import.touch(time_ns);
                return Ok(());
            }
        };
        let arguments = self.arguments(fields);
        self.timeline.slice(&Slice {
            pid,
            tid,
            name,
            category,
            time_ns,
            phase,
            arguments,
            position,
        })
    }

    #[inline]
    fn arguments<'b>(&self, fields: &Fields<'b>) -> Arguments<'b> {
        let mut found = Arguments::default();
        if self.timeline.is_own || fields.category.bare().starts_with(b"rankle.") {
            fields.arguments.members(|key, value| match key {
                b"source" => found.source = value.unescaped(),
                b"count" => found.count = value.number().unwrap_or(0),
                b"actions" => found.actions = value.bare().into(),
                b"text" => found.text = value.unescaped(),
                _ => {}
            });
        } else if matches!(
            fields.category.bare(),
            b"gpu_memcpy" | b"gpu_memset" | b"Memcpy" | b"Memset"
        ) {
            found.bytes = fields.arguments.get("bytes").number();
        } else if fields.category.0.is_empty() && !fields.arguments.get("BeginNs").0.is_empty() {
            // rocprof uses `pid` for its lanes, and gives the real one here.
            found.owner = fields.arguments.get("pid").number();
        }
        found
    }

    fn metadata(&mut self, fields: &Fields) -> Result<(), Error> {
        let (pid, name) = (fields.pid.bare(), fields.arguments.get("name").text());
        match fields.name.bare() {
            b"process_name" => self.timeline.process(pid)?.name = name,
            b"process_labels" => {
                self.timeline.process(pid)?.labels = fields.arguments.get("labels").text()
            }
            b"thread_name" => self.timeline.name_thread(pid, fields.tid.bare(), &name)?,
            _ => {}
        }
        Ok(())
    }

    /// Each argument is a series of its own.
    fn counters(&mut self, fields: &Fields, time_ns: i64, position: u64) -> Result<(), Error> {
        self.timeline.import.touch(time_ns);
        let mut values = Vec::new();
        fields
            .arguments
            .members(|key, value| values.extend(value.number::<f64>().map(|it| (key, it))));
        let (name, unit) = (fields.name.unescaped(), fields.unit.unescaped());
        for (key, value) in values {
            let id = if self.timeline.is_own { b"" } else { fields.id.bare() };
            let series = if key == b"value" || key == &*name { b"" } else { key };
            let parts: Vec<_> =
                [&*name, id, series].into_iter().filter(|it| !it.is_empty()).collect();
            let (lane, counter) = ((fields.pid.bare(), fields.tid.bare()), parts.join(&b' '));
            self.timeline.counter(
                lane,
                (&counter, &unit, fields.category.bare()),
                (time_ns, value, false),
                position,
            )?;
        }
        Ok(())
    }

    fn asynchronous(&mut self, fields: &Fields, time_ns: i64, position: u64) -> Result<(), Error> {
        self.timeline.import.touch(time_ns);
        let (pid, category) = (fields.pid.bare(), &*fields.category.unescaped());
        // An id is the whole file's only where it says so.
        let scope = if fields.id.get("global").0.is_empty() { pid } else { b"" };
        let key = [scope, category, fields.id.bare()].join(&0xff);
        if matches!(fields.phase.bare(), b"b" | b"S") {
            if self.open == MAX_OPEN {
                return Err(self
                    .timeline
                    .import
                    .beyond_limit(&format!("{MAX_OPEN} open asynchronous slices")));
            }
            let begun =
                Begun { pid: pid.into(), name: fields.name.unescaped().into(), time_ns, position };
            self.begun.entry(key).or_default().push(begun);
            self.open += 1;
            return Ok(());
        }
        let Some(begun) = self.begun.get_mut(&key).and_then(Vec::pop) else {
            self.timeline.import.problem("Asynchronous slices end that never began", position);
            return Ok(());
        };
        if self.begun.get(&key).is_some_and(Vec::is_empty) {
            self.begun.remove(&key);
        }
        self.open -= 1;
        self.timeline.slice(&Slice {
            pid: &begun.pid,
            tid: b"",
            name: &begun.name,
            category,
            time_ns: begun.time_ns,
            phase: Phase::Async { end_ns: time_ns },
            arguments: Arguments::default(),
            position: begun.position,
        })
    }

    pub fn finish(self) -> Result<(), Error> {
        for begun in self.begun.values().flatten() {
            self.timeline
                .import
                .problem("Asynchronous slices never end, and are left out", begun.position);
        }
        self.samples.finish(self.timeline)
    }
}
