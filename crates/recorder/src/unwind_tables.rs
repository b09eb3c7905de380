//! Finds a loaded object's `.eh_frame` and its index.

use std::ops::{Deref, Range};

use framehop::ExplicitModuleSectionInfo;
use rankle_mpi::loaded::Object;

/// `read` gives parts of the object's loaded segments.
pub fn of<Bytes: Deref<Target = [u8]> + Default>(
    object: &Object,
    mut read: impl FnMut(Range<usize>) -> Option<Bytes>,
) -> Option<ExplicitModuleSectionInfo<Bytes>> {
    /// Version 1, and a pointer to `.eh_frame` as four signed bytes relative to itself.
    const USUAL_START: [u8; 2] = [1, 0x1b];
    let in_file = |range: &Range<usize>| {
        Some((range.start - object.bias) as u64..(range.end - object.bias) as u64)
    };

    let header = object.ranges(libc::PT_GNU_EH_FRAME).next()?;
    let index = read(header.clone()).filter(|it| it.starts_with(&USUAL_START))?;
    let distance = i32::from_ne_bytes(*index.get(4..)?.first_chunk()?);
    let start = (header.start + 4).checked_add_signed(distance as isize)?;
    let frames = start..object.ranges(libc::PT_LOAD).find(|range| range.contains(&start))?.end;
    Some(ExplicitModuleSectionInfo {
        eh_frame_svma: in_file(&frames),
        eh_frame: Some(read(frames)?),
        eh_frame_hdr_svma: in_file(&header),
        eh_frame_hdr: Some(index),
        ..Default::default()
    })
}
