//! Reads a table of calls that Rankle wrote. Its rows are calls already, so they need no import.

use std::collections::{BTreeMap, BTreeSet};

use rankle_trace::format::calls::{RawAction, RawCall};
use rankle_trace::{Communicator, Site, SiteKind};
use rustc_hash::FxHashMap;

use super::rebuild::{Gathered, Piece, ThreadRows};
use super::rows::{Row, Rows};
use super::{Places, quoted};
use crate::limits::{MAX_DURATION_NS, MAX_NAMES, MAX_RANKS, MAX_THREADS, MAX_TRACKS};
use crate::table::columns::{CALLS, is_calls_header, kind_named, site_of};
use crate::table::context::Context;
use crate::table::effects;
use crate::{Error, TimeUnit};

/// The members of all communicators together.
const MAX_MEMBERS: usize = 1 << 25;

/// A row, with its cells by the names in [`CALLS`].
struct Named<'a> {
    row: &'a Row,
    columns: &'a [usize; CALLS.len()],
}

impl Named<'_> {
    #[inline]
    fn text(&self, name: &str) -> &str {
        let column = CALLS.iter().position(|column| column.0 == name);
        column.map_or("", |column| self.row.exact(self.columns[column]))
    }

    fn bad(&self, name: &str) -> String {
        format!("{} is no valid {name}", quoted(self.text(name)))
    }

    fn whole(&self, name: &str, most: u64) -> Result<Option<u64>, String> {
        let text = self.text(name).trim().trim_end_matches(".0");
        let number = (!text.is_empty()).then(|| text.parse().ok().filter(|&it| it <= most));
        number.map(|it| it.ok_or_else(|| self.bad(name))).transpose()
    }

    fn time_ns(&self, name: &str) -> Result<u64, String> {
        let ns = TimeUnit::Seconds.parse_ns(self.text(name).as_bytes());
        let ns = ns.and_then(|ns| u64::try_from(ns).ok());
        ns.filter(|&ns| ns <= MAX_DURATION_NS).ok_or_else(|| self.bad(name))
    }
}

#[derive(Default)]
struct Reader {
    gathered: Gathered,
    /// By the kind and the texts of a site.
    site_ids: FxHashMap<(SiteKind, String), u32>,
    key: (SiteKind, String),
    /// By the table's numbers.
    comm_ids: FxHashMap<u32, u32>,
    actions: Vec<RawAction>,
    members_left: usize,
}

/// The header has been read.
pub(super) fn read(rows: &mut dyn Rows, header: &Row, places: &Places) -> Result<Gathered, Error> {
    let place_of = |name| header.cells().position(|cell| cell.eq_ignore_ascii_case(name));
    let columns = CALLS.map(|column| place_of(column.0).unwrap_or(usize::MAX));
    let mut reader = Reader { members_left: MAX_MEMBERS, ..Reader::default() };
    reader.gathered.sites.push(Site { call: "(unknown)".into(), ..Site::default() });
    let mut row = Row::default();
    while rows.next(&mut row)? {
        if row.is_comment || row.says_nothing() || is_calls_header(row.cells()) {
            continue;
        }
        if row.is_open && row.len() < header.len() {
            break;
        }
        match reader.add(&Named { row: &row, columns: &columns }) {
            Ok(kept) => kept?,
            Err(_) if row.is_open => break,
            Err(why) => {
                let help =
                    "export it again, or drop the column \"effects\" to read it as a plain table";
                return Err(Error::new(format!("in {}, {why}", places.of(row.line)), help));
            }
        }
    }
    Ok(reader.gathered)
}

impl Reader {
    fn site(&mut self, kind: SiteKind, texts: [&str; 5]) -> Result<u32, String> {
        self.key.0 = kind;
        self.key.1.clear();
        self.key.1.extend(texts.iter().flat_map(|text| [*text, "\0"]));
        if let Some(&id) = self.site_ids.get(&self.key) {
            return Ok(id);
        }
        let sites = &mut self.gathered.sites;
        if sites.len() > 2 * MAX_NAMES {
            return Err(format!("the names and places pass the limit of {MAX_NAMES}"));
        }
        sites.push(site_of(kind, texts));
        self.site_ids.insert(self.key.clone(), sites.len() as u32 - 1);
        Ok(sites.len() as u32 - 1)
    }

    /// The inner error is the machine's, and the outer one the row's.
    fn add(&mut self, row: &Named) -> Result<Result<(), Error>, String> {
        let rank = row.whole("rank", MAX_RANKS as u64 - 1)?.ok_or_else(|| row.bad("rank"))? as u32;
        let thread = row.whole("thread", MAX_THREADS as u64 - 1)?.unwrap_or(0) as u32;
        let (start_ns, end_ns) = (row.time_ns("start_s")?, row.time_ns("end_s")?);
        let span_ns = end_ns.checked_sub(start_ns).ok_or("the call ends before it starts")?;
        let busy_ns = if row.text("time_s").is_empty() { span_ns } else { row.time_ns("time_s")? };
        let count = row.whole("count", 1 << 48)?.unwrap_or(1).max(1);
        let depth = row.whole("depth", u32::MAX.into())?.map(|depth| depth as u32);
        let (kind, end_kind) =
            kind_named(row.text("kind").trim()).ok_or_else(|| row.bad("kind"))?;
        let texts = ["name", "source", "function", "address", "category"].map(|it| row.text(it));
        let site = self.site(kind, texts)?;
        let end_site = end_kind.map(|kind| self.site(kind, texts)).transpose()?;

        let mut context = Context::default();
        if !row.text("context").is_empty() {
            context = serde_json::from_str(row.text("context")).map_err(|_| row.bad("context"))?;
        }
        let (comm_ids, comms) = (&mut self.comm_ids, &mut self.gathered.communicators);
        let mut comm_index = |number| {
            *comm_ids.entry(number).or_insert_with(|| {
                comms.push((None::<Communicator>, BTreeSet::new()));
                comms.len() as u32 - 1
            })
        };
        self.actions.clear();
        effects::parse(row.text("effects"), |number| comm_index(number) + 1, &mut self.actions)
            .ok_or_else(|| row.bad("effects"))?;
        let described: BTreeMap<_, _> = context
            .communicators
            .into_iter()
            .map(|(number, it)| (comm_index(number), it))
            .collect();
        for (index, facts) in described {
            let comm = facts.communicator(&mut self.members_left);
            comms[index as usize].0 = Some(comm.ok_or_else(|| row.bad("context"))?);
        }
        for action in self.actions.iter().filter(|action| action.comm > 0) {
            if let (None, users) = &mut comms[action.comm as usize - 1] {
                users.insert(rank);
            }
        }
        for (rank, mut facts) in context.processes {
            if rank as usize >= MAX_RANKS || facts.process.threads.len() > MAX_THREADS {
                return Err(row.bad("context"));
            }
            let last = facts.last_site.take();
            let last = last.map(|(kind, it)| self.site(kind, it.each_ref().map(String::as_str)));
            self.gathered.processes.insert(rank, (facts.process, last.transpose()?));
        }
        let gathered = &mut self.gathered;
        gathered.facts = context.trace.or(gathered.facts.take());

        let list = gathered.threads.len();
        if list > MAX_TRACKS {
            return Err(format!("the threads pass the limit of {MAX_TRACKS}"));
        }
        let rows = gathered.threads.entry((rank, thread));
        let rows = rows.or_insert(ThreadRows { list, found: 0, expected: None });
        (rows.found, rows.expected) = (rows.found + 1, context.rows.or(rows.expected));
        let call = RawCall {
            count,
            busy_ticks: busy_ns.min(span_ns),
            ..RawCall::single(site, start_ns, end_ns)
        };
        let pieces = self
            .actions
            .iter()
            .map(Piece::of_action)
            .chain([Piece::of_call(&call, end_site, depth)]);
        Ok(pieces
            .into_iter()
            .try_for_each(|it| gathered.sorter.push(rows.list, start_ns as i64, it)))
    }
}
