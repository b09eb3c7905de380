//! The code that this process has mapped, and copies of its unwind tables.
//!
//! It asks the kernel and not the loader, whose lock must not be held over a fork, and reads memory
//! through a file, since a library may be unloaded at any moment.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use framehop::ExplicitModuleSectionInfo;
use rankle_mpi::loaded::Object;

use crate::unwind_tables;

/// An executable part of the address space.
#[derive(Clone, PartialEq)]
pub struct Mapping {
    pub range: Range<u64>,
    /// A file's, or a word in square brackets.
    pub path: String,
    /// The device and the inode.
    file: String,
    /// Where the start of that file is mapped.
    header_at: Option<usize>,
}

/// What a mapping's ELF file says of itself.
pub struct Image {
    pub bias: u64,
    pub build_id: Option<String>,
    pub tables: Option<ExplicitModuleSectionInfo<Box<[u8]>>>,
}

/// In the order of their addresses.
pub fn mappings() -> Vec<Mapping> {
    parse(&String::from_utf8_lossy(&fs::read("/proc/self/maps").unwrap_or_default()))
}

fn parse(maps: &str) -> Vec<Mapping> {
    let mut last_header = None;
    let mapping = |line: &str| {
        let fields = Vec::from_iter(line.splitn(6, ' '));
        let &[range, access, offset, device, inode, ref path @ ..] = &fields[..] else {
            return None;
        };
        let number = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = range.split_once('-')?;
        let (range, file) = (number(start)?..number(end)?, format!("{device} {inode}"));
        let path = path.first().map_or("", |it| it.trim_start().trim_end_matches(" (deleted)"));
        let is_image = (inode != "0" && !path.starts_with("/memfd:")) || path == "[vdso]";
        if is_image && number(offset)? == 0 {
            last_header = Some((file.clone(), range.start as usize));
        }
        let header_at = last_header.as_ref().filter(|it| is_image && it.0 == file).map(|it| it.1);
        let path = if is_image { path } else { "[generated code]" };
        access.contains('x').then(|| Mapping { range, path: path.into(), file, header_at })
    };
    maps.lines().filter_map(mapping).collect()
}

impl Mapping {
    /// Its tables are copied if they fit into `room_bytes`, which they then take from.
    pub fn image(&self, room_bytes: &mut usize) -> Option<Image> {
        const MAX_HEADERS_BYTES: usize = 1 << 20;
        let (memory, header_at) = (File::open("/proc/self/mem").ok()?, self.header_at?);
        let read = |range: Range<usize>, most_bytes: usize| {
            let mut bytes = (range.len() <= most_bytes).then(|| vec![0; range.len()])?;
            memory.read_exact_at(&mut bytes, range.start as u64).ok()?;
            Some(bytes.into_boxed_slice())
        };
        let object = object_at(header_at, |range| read(range, MAX_HEADERS_BYTES))?;
        let tables = unwind_tables::of(&object, |range| {
            read(range, *room_bytes).inspect(|bytes| *room_bytes -= bytes.len())
        });
        let build_id = object.build_id_through(|range| read(range, MAX_HEADERS_BYTES));
        Some(Image { bias: object.bias as u64, build_id, tables })
    }
}

fn object_at(start: usize, read: impl Fn(Range<usize>) -> Option<Box<[u8]>>) -> Option<Object> {
    let bytes = read(start..start + size_of::<libc::Elf64_Ehdr>())?;
    bytes.starts_with(b"\x7fELF\x02").then_some(())?;
    // SAFETY: There are enough bytes, and any are valid for this struct of integers.
    let header: libc::Elf64_Ehdr =
        unsafe { bytes.as_ptr().cast::<libc::Elf64_Ehdr>().read_unaligned() };
    let (first, each_bytes) =
        (start.checked_add(header.e_phoff as usize)?, size_of::<libc::Elf64_Phdr>());
    let bytes = read(first..first.checked_add(usize::from(header.e_phnum) * each_bytes)?)?;
    let segments = Vec::from_iter(bytes.chunks_exact(each_bytes).map(|bytes| {
        // SAFETY: The same.
        unsafe { bytes.as_ptr().cast::<libc::Elf64_Phdr>().read_unaligned() }
    }));
    let load = segments.iter().find(|segment| segment.p_type == libc::PT_LOAD)?;
    let bias = start.checked_sub(load.p_vaddr.checked_sub(load.p_offset)? as usize)?;
    Some(Object { path: Default::default(), bias, segments })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_knows_its_file_and_where_that_starts() {
        let found = parse(
            "1000-2000 r--p 00000000 fe:00 7          /my lib/a.so (deleted)\n\
             2000-3000 r-xp 00001000 fe:00 7          /my lib/a.so (deleted)\n\
             4000-5000 rwxp 00000000 00:00 0 \n\
             6000-7000 r-xp 00000000 00:00 0          [vdso]\n",
        );
        let found = Vec::from_iter(found.iter().map(|it| (it.path.as_str(), it.header_at)));
        let expected = [("/my lib/a.so", Some(0x1000)), ("[generated code]", None)];
        assert_eq!(found, [expected[0], expected[1], ("[vdso]", Some(0x6000))]);
    }

    #[test]
    fn the_image_agrees_with_the_loader() {
        let here = mappings as *const () as usize;
        let mapping = mappings().into_iter().find(|it| it.range.contains(&(here as u64))).unwrap();
        let (image, object) = (mapping.image(&mut (64 << 20)).unwrap(), Object::own().unwrap());
        // SAFETY: This code is running.
        let build_id = unsafe { object.build_id() };
        assert_eq!((image.bias as usize, image.build_id), (object.bias, build_id));
        assert!(image.tables.is_some() && mapping.image(&mut 0).unwrap().tables.is_none());
    }
}
