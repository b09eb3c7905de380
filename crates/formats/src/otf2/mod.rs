//! OTF2, the format of Score-P, EZTrace and TAU, through libotf2.

mod binding;
mod read;
mod write;

pub(crate) use read::{anchor_of, is_it, parts_of, read};
pub(crate) use write::write;

use crate::Error;
use binding::Library;

/// What our own traces name as their creator, before the version.
const CREATOR: &str = "Rankle";
/// The attribute that says for how many calls an entry stands.
const COUNT_ATTRIBUTE: &str = "merged calls";

const HOW_TO_INSTALL: &str = "load your site's OTF2 or Score-P module, install the package \
    libopen-trace-format2-10 (Debian, Ubuntu; or otf2-tools) or otf2 (Fedora, Spack), or set \
    RANKLE_OTF2_LIBRARY to the library's path";

fn library() -> Result<&'static Library, Error> {
    let missing = |cause| format!("OTF2 needs the library libotf2, and {cause}");
    Library::get().map_err(|cause| Error::new(missing(cause), HOW_TO_INSTALL))
}
