//! The calls of a run, as the trace has them.

use rankle_trace::folder::RunFolder;
use rankle_trace::{Call, Rank, SiteKind, Trace};

use super::Lab;

/// A call with its site.
#[derive(Clone, Debug)]
pub struct Event {
    pub kind: SiteKind,
    pub name: String,
    /// `path:line`, as far as it is known.
    pub place: String,
    pub call: Call,
}

impl Event {
    pub fn bytes(&self) -> u64 {
        self.call.actions.iter().map(|action| action.bytes).sum()
    }
}

pub struct Events(pub Trace);

impl Events {
    /// Reads the folder `run`.
    pub fn of(lab: &Lab) -> Self {
        let folder = RunFolder::new(lab.path("run"));
        let mut trace = Trace::open(&folder, |_| {}).unwrap();
        rankle_symbols::name_sites(&mut trace, &folder, |_| {});
        Self(trace)
    }

    /// All of a rank's, which must be intact and in order.
    pub fn all(&self, rank: u32) -> Vec<Event> {
        let (mut cursor, mut events) = (self.0.calls(Rank(rank)), Vec::new());
        while let Some(call) = cursor.advance() {
            let site = &self.0.sites()[call.site.index()];
            let file = site.source.file.as_deref().unwrap_or("?");
            let place = format!("{file}:{}", site.source.line.unwrap_or(0));
            assert!(call.busy_ns <= call.end_ns - call.start_ns, "{call:?}");
            events.push(Event {
                kind: site.kind,
                name: site.call.clone(),
                place,
                call: call.clone(),
            });
        }
        assert_eq!(cursor.gaps(), []);
        assert!(events.is_sorted_by_key(|event| event.call.start_ns));
        events
    }

    pub fn of_kind(&self, rank: u32, kind: SiteKind) -> Vec<Event> {
        self.all(rank).into_iter().filter(|event| event.kind == kind).collect()
    }
}
