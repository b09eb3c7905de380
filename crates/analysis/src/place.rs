//! A site's place in the program, as figures give it.

use rankle_trace::Site;

use crate::figures::{Code, Place};

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) fn of(site: &Site) -> Place {
    let known = &site.source;
    let source = known.file.as_ref().zip(known.line).map(|(file, line)| format!("{file}:{line}"));
    let address = site.address.as_ref().filter(|_| source.is_none());
    let address = address.map(|at| format!("{}+{:#x}", base_name(&at.module), at.offset));
    Place { function: known.function.clone(), source, address }
}

/// Such as " at solver.c:40", to follow a call's name. Empty if nothing is known.
pub(crate) fn in_words(place: &Place) -> String {
    match place {
        Place { source: Some(source), .. } => format!(" at {}", base_name(source)),
        Place { function: Some(function), .. } => format!(" in {function}"),
        Place { address: Some(address), .. } => format!(" at {address}"),
        _ => String::new(),
    }
}

/// Such as "MPI_Recv at solver.c:40".
pub(crate) fn code_in_words(code: &Code) -> String {
    format!("{}{}", code.call, in_words(&code.place))
}
