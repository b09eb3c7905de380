//! The symbols that a loaded object imports, and what the loader has bound them to.

use std::ffi::{CStr, c_char};

use rankle_mpi::loaded::Object;

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const STB_WEAK: u8 = 2;

pub struct Import<'a> {
    pub name: &'a CStr,
    /// Where the loader has written its address.
    pub place: usize,
    /// That address. It lies in the object itself until a lazy call has been made.
    pub target: usize,
    /// Whether this is a weak reference that the program may test.
    pub is_optional: bool,
}

/// # Safety
/// The object must stay loaded.
pub unsafe fn of(object: &Object) -> Vec<Import<'_>> {
    let tables = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter();
    // SAFETY: The caller vouches for the object.
    tables.filter_map(|tags| unsafe { in_table(object, tags) }).flatten().collect()
}

unsafe fn in_table(object: &Object, (start, size): (usize, usize)) -> Option<Vec<Import<'_>>> {
    let dynamic = object.ranges(libc::PT_DYNAMIC).next()?;
    // SAFETY: The dynamic section is loaded, and consists of pairs of words.
    let entries = unsafe {
        std::slice::from_raw_parts(dynamic.start as *const [usize; 2], dynamic.len() / 16)
    };
    let value =
        |tag| entries.iter().take_while(|it| it[0] != 0).find(|it| it[0] == tag).map(|it| it[1]);
    // The loader adds the bias to these addresses, unless the section is read-only.
    let address = |tag| {
        value(tag).and_then(|at| {
            [at, at.wrapping_add(object.bias)].into_iter().find(|at| object.contains(*at))
        })
    };
    let (names, table) = (address(DT_STRTAB)?, address(DT_SYMTAB)? as *const libc::Elf64_Sym);
    // SAFETY: A relocation is three words: place, symbol and type, addend.
    let relocations = unsafe {
        std::slice::from_raw_parts(address(start)? as *const [usize; 3], value(size)? / 24)
    };
    let named = relocations.iter().filter(|relocation| relocation[1] >> 32 != 0);
    let imports = named.filter_map(|&[offset, info, _]| {
        let place = object.bias.wrapping_add(offset);
        // SAFETY: The relocation names a symbol of this table, and that a name in these strings.
        // The loader has written to its place.
        unsafe {
            let symbol = &*table.add(info >> 32);
            (symbol.st_shndx == 0 && object.contains(place + 7)).then(|| Import {
                name: CStr::from_ptr((names + symbol.st_name as usize) as *const c_char),
                place,
                target: (place as *const usize).read_unaligned(),
                is_optional: start == DT_RELA && symbol.st_info >> 4 == STB_WEAK,
            })
        }
    });
    Some(imports.collect())
}
