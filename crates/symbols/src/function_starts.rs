//! Where functions start, by the index of the unwind tables, which a stripped binary still has.

use object::{Object, ObjectSection};

use crate::elf::Headers;

/// Ascending.
#[derive(Default)]
pub(crate) struct FunctionStarts(Vec<u64>);

impl FunctionStarts {
    pub fn read(file: &Headers) -> Option<Self> {
        let section = file.section_by_name(".eh_frame_hdr")?;
        let bases = gimli::BaseAddresses::default().set_eh_frame_hdr(section.address());
        let header = gimli::EhFrameHdr::new(section.data().ok()?, gimli::NativeEndian);
        let header = header.parse(&bases, 8).ok()?;
        let table = header.table()?;
        let mut rows = table.iter(&bases);
        let starts = std::iter::from_fn(|| rows.next().ok()??.0.direct().ok());
        Some(Self(starts.collect()))
    }

    /// The last at or before `address`.
    pub fn before(&self, address: u64) -> Option<u64> {
        self.0[..self.0.partition_point(|&start| start <= address)].last().copied()
    }
}
