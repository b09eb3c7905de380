//! `record --nvtx`: each MPI call as a range on the timeline of one of NVIDIA's profilers.

use std::ffi::CString;
use std::fmt::Write;
use std::sync::OnceLock;

use rankle_gpu::nvtx::{Domain, Range};
use rankle_mpi::table::symbols;
use rankle_mpi::{Arguments, Mpi, settings};
use rankle_trace::format::calls::RawAction;
use rankle_trace::{Action, ActionKind};

use crate::calls::Intent;

/// `None` unless ranges were asked for. The error reads well after "because".
pub fn domain() -> Option<Result<&'static Domain, &'static String>> {
    static DOMAIN: OnceLock<Option<Result<Domain, String>>> = OnceLock::new();
    let connect = || settings::is_turned_on("RANKLE_NVTX").then(|| Domain::connect(c"Rankle MPI"));
    DOMAIN.get_or_init(connect).as_ref().map(Result::as_ref)
}

/// Such as "MPI_Sendrecv to 1, 800 B; from any, 800 B". Its number is the first size.
pub fn begin<'a>(
    domain: &'a Domain,
    (mpi, arguments): (&Mpi, Arguments),
    intents: [Option<Intent>; 2],
) -> Range<'a> {
    let (mut text, mut separator) = (symbols()[arguments.symbol_index].function.name.clone(), " ");
    for Intent { peer, bytes } in intents.into_iter().flatten() {
        if let Some((word, rank)) = peer {
            let _ = match rank {
                0.. => write!(text, "{separator}{word} {rank}"),
                _ if rank == mpi.abi.any_source => write!(text, "{separator}{word} any"),
                _ if rank == mpi.abi.proc_null => write!(text, "{separator}{word} nobody"),
                _ => write!(text, "{separator}{word} here"),
            };
            separator = ", ";
        }
        let _ = bytes.map(|bytes| write!(text, "{separator}{bytes} B"));
        separator = "; ";
    }
    let number = intents.into_iter().flatten().find_map(|it| it.bytes);
    domain.range(&CString::new(text).unwrap_or_default(), number)
}

/// Marks what a call's own arguments cannot tell: the messages that arrived in it, and those that
/// it started from persistent requests.
pub fn mark_messages(domain: &Domain, actions: &[RawAction], has_sent: bool) {
    for RawAction { kind, peer, bytes, .. } in actions {
        let lead = match kind {
            ActionKind::Receive => "received from",
            ActionKind::Send if !has_sent => "started to",
            _ => continue,
        };
        let bytes = Some(*bytes).filter(|&bytes| bytes != Action::UNKNOWN_BYTES);
        let size = bytes.map_or(String::new(), |bytes| format!(", {bytes} B"));
        domain.mark(&CString::new(format!("{lead} {peer}{size}")).unwrap_or_default(), bytes);
    }
}
