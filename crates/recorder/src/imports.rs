//! The symbols that a loaded object imports, what the loader has bound them to, and which it
//! defines. Reading its tables takes none of the loader's locks.

use std::ffi::{CStr, c_char};

use rankle_mpi::loaded::Object;

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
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

/// False only if it surely does not define `name`.
///
/// # Safety
/// The object must stay loaded.
pub unsafe fn may_define(object: &Object, name: &CStr) -> bool {
    let step = |hash: u32, byte: &u8| hash.wrapping_mul(33).wrapping_add(u32::from(*byte));
    let hash = name.to_bytes().iter().fold(5381, step);
    // SAFETY: GNU's table is four counts, a filter of 64-bit words, the buckets, and chains of
    // hashes in which the lowest bit marks the last.
    unsafe {
        let Some(table) = address_at(object, DT_GNU_HASH) else { return true };
        let word = |index: u32| *(table as *const u32).add(index as usize);
        let (buckets, first_symbol, buckets_at) = (word(0), word(1), 4 + 2 * word(2));
        let symbol = hash.checked_rem(buckets).map_or(0, |bucket| word(buckets_at + bucket));
        if symbol == 0 {
            return false;
        }
        let mut chain = (buckets_at + buckets + symbol - first_symbol..).map(word);
        chain.find(|it| it | 1 == hash | 1 || it & 1 == 1).is_some_and(|it| it | 1 == hash | 1)
    }
}

/// The value of a tag in the dynamic section.
unsafe fn value_at(object: &Object, tag: usize) -> Option<usize> {
    let dynamic = object.ranges(libc::PT_DYNAMIC).next()?;
    // SAFETY: The dynamic section is loaded, and consists of pairs of words.
    let entries = unsafe {
        std::slice::from_raw_parts(dynamic.start as *const [usize; 2], dynamic.len() / 16)
    };
    entries.iter().take_while(|it| it[0] != 0).find(|it| it[0] == tag).map(|it| it[1])
}

/// The loader adds the bias to such a value, unless the section is read-only.
unsafe fn address_at(object: &Object, tag: usize) -> Option<usize> {
    // SAFETY: The caller vouches for the object.
    let at = unsafe { value_at(object, tag) }?;
    [at, at.wrapping_add(object.bias)].into_iter().find(|at| object.contains(*at))
}

unsafe fn in_table(object: &Object, (start, size): (usize, usize)) -> Option<Vec<Import<'_>>> {
    // SAFETY: The caller vouches for the object.
    let (value, address) = unsafe { (|tag| value_at(object, tag), |tag| address_at(object, tag)) };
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

/// Gives an import another target.
///
/// # Safety
/// The object must stay loaded, and the target must serve in place of the old one.
pub unsafe fn redirect(object: &Object, place: usize, target: usize) {
    // SAFETY: It only reads a setting.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let page_of = |address: usize| address / page_bytes * page_bytes;
    let page = page_of(place);
    let mut sealed = object.ranges(libc::PT_GNU_RELRO).map(|it| page_of(it.start)..page_of(it.end));
    let is_sealed = sealed.any(|pages| pages.contains(&page));
    let mut loads = object.segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
    let is_data = loads.any(|segment| {
        let offset = (place.wrapping_sub(object.bias) as u64).wrapping_sub(segment.p_vaddr);
        offset < segment.p_memsz && segment.p_flags & libc::PF_W != 0
    });
    // SAFETY: The page is writable for the store, and then gets its protection back.
    unsafe {
        let protect = |rights| libc::mprotect(page as *mut _, page_bytes, rights) == 0;
        if is_data && (!is_sealed || protect(libc::PROT_READ | libc::PROT_WRITE)) {
            (place as *mut usize).write_unaligned(target);
            if is_sealed {
                protect(libc::PROT_READ);
            }
        }
    }
}
