//! The table of point-to-point messages, in the order in which they are matched.

use std::io;

use rankle_trace::{Message, SiteId, Trace};

use super::sheet::{Sheet, Value};
use crate::table::columns::source_text;
use crate::{Progress, export};

pub(super) fn write(trace: &Trace, sheet: &mut dyn Sheet, progress: Progress) -> io::Result<()> {
    let sources: Vec<_> = trace.sites().iter().map(|site| source_text(&site.source)).collect();
    let call = |site: Option<SiteId>| site.map(|it| trace.sites()[it.index()].call.as_str()).into();
    let source = |site: Option<SiteId>| site.map(|it| sources[it.index()].as_str()).into();
    let has_sizes = !trace.lacks().message_sizes;
    let add = |_: &mut (), &Message { from, to, send, receive, tag, .. }: &Message<u32>| {
        let bytes = send.map(|it| it.bytes).or(receive.and_then(|it| it.bytes));
        sheet.row(&[
            from.map(|rank| rank.0).into(),
            send.map(|it| it.note).into(),
            to.map(|rank| rank.0).into(),
            receive.map(|it| it.end_note).into(),
            send.map(|it| Value::Ns(it.start_ns)).into(),
            receive.map(|it| Value::Ns(it.posted_ns)).into(),
            receive.and_then(|it| it.end_ns).map(Value::Ns).into(),
            bytes.filter(|_| has_sizes).into(),
            tag.into(),
            call(send.map(|it| it.site)),
            source(send.map(|it| it.site)),
            call(receive.map(|it| it.site)),
            source(receive.map(|it| it.site)),
        ])
    };
    export::messages(trace, progress, &mut (), |_, _, _| Ok(()), add)
}
