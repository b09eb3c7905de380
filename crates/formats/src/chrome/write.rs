//! Writes Chrome's JSON, with one event to a line.

use std::io::{self, Write};
use std::path::Path;

use rankle_trace::{Counter, CounterId, Trace};

use crate::export::{Output, Written};
use crate::slices::{self, Entry, Id, Sink};
use crate::{Progress, TimeUnit};

struct Json {
    output: Output,
    line: Vec<u8>,
    is_first: bool,
}

pub(crate) fn write(trace: &Trace, path: &Path, progress: Progress) -> io::Result<Written> {
    let mut json = Json { output: Output::create(path)?, line: Vec::new(), is_first: true };
    json.output.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    slices::write(trace, &mut json, progress)?;
    json.output.write_all(b"\n]}\n")?;
    Ok(Written { paths: vec![json.output.finish()?], notes: Vec::new() })
}

impl Json {
    fn open(&mut self, phase: &str, Id { pid, tid }: Id) -> &mut Self {
        self.line.clear();
        self.line.extend(if std::mem::take(&mut self.is_first) { &b"\n{"[..] } else { b",\n{" });
        self.text("ph", phase).number("pid", pid.into()).number("tid", tid.into())
    }

    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        self.line.extend((self.line.last() != Some(&b'{')).then_some(b','));
        self.line.extend([b"\"", key.as_bytes(), b"\":"].into_iter().flatten());
        &mut self.line
    }

    /// An empty one is left out.
    fn text(&mut self, key: &str, text: &str) -> &mut Self {
        if !text.is_empty() {
            serde_json::to_writer(self.key(key), text).expect("a vector takes any string");
        }
        self
    }

    fn number(&mut self, key: &str, number: u64) -> &mut Self {
        self.key(key).extend(itoa::Buffer::new().format(number).as_bytes());
        self
    }

    fn time(&mut self, key: &str, time_ns: u64) -> &mut Self {
        TimeUnit::Microseconds.write(time_ns, self.key(key));
        self
    }

    fn arguments(&mut self, write: impl FnOnce(&mut Self)) -> &mut Self {
        self.key("args").push(b'{');
        write(self);
        self.line.push(b'}');
        self
    }

    fn entry(
        &mut self,
        Entry { name, category, source, count, actions, text }: Entry,
    ) -> &mut Self {
        self.text("name", name).text("cat", category);
        if count == 0 && [source, actions, text] == [""; 3] {
            return self;
        }
        self.arguments(|it| {
            it.text("source", source).text("actions", actions).text("text", text);
            if count > 0 {
                it.number("count", count);
            }
        })
    }

    fn close(&mut self) -> io::Result<()> {
        self.line.push(b'}');
        self.output.write_all(&self.line)
    }

    fn name(&mut self, id: Id, what: &str, name: &str) -> io::Result<()> {
        let name = |it: &mut Self| {
            it.text("name", name);
        };
        self.open("M", id).text("name", what).arguments(name).close()
    }
}

impl Sink for Json {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()> {
        self.name(Id { pid, tid: pid }, "process_name", name)
    }

    fn thread(&mut self, id: Id, name: &str) -> io::Result<()> {
        self.name(id, "thread_name", name)
    }

    fn call(&mut self, id: Id, start_ns: u64, end_ns: u64, entry: Entry) -> io::Result<()> {
        self.open("X", id).time("ts", start_ns).time("dur", end_ns - start_ns).entry(entry).close()
    }

    fn begin(&mut self, id: Id, time_ns: u64, entry: Entry) -> io::Result<()> {
        self.open("B", id).time("ts", time_ns).entry(entry).close()
    }

    fn end(&mut self, id: Id, time_ns: u64) -> io::Result<()> {
        self.open("E", id).time("ts", time_ns).close()
    }

    fn instant(&mut self, id: Id, time_ns: u64, entry: Entry) -> io::Result<()> {
        self.open("i", id).time("ts", time_ns).text("s", "t").entry(entry).close()
    }

    fn counter(
        &mut self,
        id: Id,
        time_ns: u64,
        (_, counter, mode): (CounterId, &Counter, &str),
        value: f64,
    ) -> io::Result<()> {
        self.open("C", id).time("ts", time_ns).text("name", &counter.name).text("cat", mode);
        // Viewers give a process one counter of each name and id.
        if id.tid != id.pid {
            self.number("id", id.tid.into());
        }
        let value = |it: &mut Self| {
            serde_json::to_writer(it.key("value"), &value).expect("a vector takes any number")
        };
        self.text("unit", &counter.unit).arguments(value).close()
    }

    fn flow(
        &mut self,
        number: u64,
        category: &str,
        [start, end]: [(Id, u64); 2],
    ) -> io::Result<()> {
        for (phase, binding, (id, time_ns)) in [("s", "", start), ("f", "e", end)] {
            self.open(phase, id).time("ts", time_ns).text("name", "message").text("cat", category);
            self.number("id", number).text("bp", binding).close()?;
        }
        Ok(())
    }
}
