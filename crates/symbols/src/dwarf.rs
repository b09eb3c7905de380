//! Loads DWARF, and reads the function and line of an address from it.

use std::path::PathBuf;
use std::sync::Arc;

use gimli::{Reader as _, RunTimeEndian, SectionId};
use object::{Object, ObjectSection};

use crate::demangle::demangle;
use crate::elf::Headers;
use rankle_trace::Source;

pub(crate) type Reader = gimli::EndianArcSlice<RunTimeEndian>;

/// The DWARF of one binary. Units are parsed when an address first falls into them.
pub(crate) struct DebugInfo {
    pub dwarf: Arc<gimli::Dwarf<Reader>>,
    context: addr2line::Context<Reader>,
}

impl DebugInfo {
    /// `None` if the DWARF is damaged.
    pub fn load(file: &Headers, supplementary: Option<&Headers>) -> Option<Self> {
        let mut dwarf = gimli::Dwarf::load(|id| section(file, id)).ok()?;
        if let Some(file) = supplementary {
            dwarf.load_sup(|id| section(file, id)).ok()?;
        }
        let dwarf = Arc::new(dwarf);
        let context = addr2line::Context::from_arc_dwarf(Arc::clone(&dwarf)).ok()?;
        Some(Self { dwarf, context })
    }

    /// The compilation unit that covers `address`.
    pub fn unit_at(&self, address: u64) -> Option<gimli::UnitRef<'_, Reader>> {
        self.context.find_dwarf_and_unit(address).skip_all_loads()
    }

    /// The innermost of the frames inlined at `address` that is the user's own, or else the
    /// outermost.
    pub fn locate(&self, address: u64) -> Option<Source> {
        let mut frames = self.context.find_frames(address).skip_all_loads().ok()?;
        let is_passed_over =
            |file: &str| is_library_header(file) || self.is_own_binding(file, address);
        let mut found = None;
        while let Ok(Some(frame)) = frames.next() {
            let file = frame.location.as_ref().and_then(|location| location.file);
            found = Some(source_of(&frame));
            if !file.is_some_and(is_passed_over) {
                break;
            }
        }
        found
    }

    /// The frames at `address`, the innermost first, without what is inlined from the standard
    /// libraries.
    pub fn frames(&self, address: u64) -> Vec<Source> {
        let Ok(mut frames) = self.context.find_frames(address).skip_all_loads() else {
            return Vec::new();
        };
        let mut all = Vec::from_iter(std::iter::from_fn(|| Some(source_of(&frames.next().ok()??))));
        let outermost = all.pop();
        all.retain(|it| !it.file.as_deref().is_some_and(is_standard_library));
        all.extend(outermost);
        all
    }

    /// Whether this is Rankle's MPI binding, inlined into its workloads. A user's folder can have
    /// the same name.
    fn is_own_binding(&self, file: &str, address: u64) -> bool {
        let is_workload = |name: &Reader| name.starts_with(b"crates/workloads/src/lib.rs/@/");
        file.rsplit_once('/').is_some_and(|(folder, _)| folder.ends_with("crates/mpi/src"))
            && self.unit_at(address).is_some_and(|unit| unit.name.as_ref().is_some_and(is_workload))
    }

    /// The file and line of the first statement that begins exactly at `address`.
    pub fn first_statement(&self, address: u64) -> Option<(String, u32)> {
        let unit = self.unit_at(address)?;
        let mut rows = unit.line_program.clone()?.rows();
        while let Some((header, row)) = rows.next_row().ok()? {
            if row.address() == address && row.is_stmt() && !row.end_sequence() {
                let file = row.file(header)?;
                let parts = file.directory(header).into_iter().chain([file.path_name()]);
                let parts = parts.filter_map(|part| unit.attr_string(part).ok());
                let mut path = PathBuf::new();
                for part in unit.comp_dir.clone().into_iter().chain(parts) {
                    path.push(&*part.to_string_lossy().ok()?);
                }
                return Some((path.to_str()?.into(), row.line()?.get().try_into().ok()?));
            }
        }
        None
    }
}

fn section(file: &Headers, id: SectionId) -> object::Result<Reader> {
    // These say where variables are. They are large, and of no use here.
    let unused =
        matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists | SectionId::DebugTypes);
    let bytes = match file.section_by_name(id.name()) {
        Some(section) if !unused => Arc::from(&*section.uncompressed_data()?),
        _ => Arc::default(),
    };
    let endian = match file.is_little_endian() {
        true => RunTimeEndian::Little,
        false => RunTimeEndian::Big,
    };
    Ok(Reader::new(bytes, endian))
}

fn source_of(frame: &addr2line::Frame<Reader>) -> Source {
    let location = frame.location.as_ref();
    Source {
        function: frame.function.as_ref().and_then(function_name),
        file: location.and_then(|it| it.file).map(str::to_owned),
        line: location.and_then(|it| it.line),
    }
}

fn function_name(function: &addr2line::FunctionName<Reader>) -> Option<String> {
    let name = demangle(&function.raw_name().ok()?);
    let is_fortran = matches!(
        function.language,
        Some(
            gimli::DW_LANG_Fortran77
                | gimli::DW_LANG_Fortran90
                | gimli::DW_LANG_Fortran95
                | gimli::DW_LANG_Fortran03
                | gimli::DW_LANG_Fortran08
        )
    );
    // The linker's name of an external Fortran procedure ends in an underscore.
    match name.strip_suffix('_') {
        Some(procedure) if is_fortran && !name.contains("::") => Some(procedure.to_owned()),
        _ => Some(name),
    }
}

/// The headers of MPI's C++ bindings and of the standard libraries, whose inline functions only
/// pass a call on.
fn is_library_header(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    matches!(name, "mpi.h" | "mpicxx.h")
        || name.ends_with("_inln.h")
        || folder.ends_with("/mpi/cxx")
        || folder.contains("/include/c++/")
        || (folder.contains("/usr/include") && folder.ends_with("/bits"))
}

/// Also Rust's, and the compilers' vector intrinsics.
fn is_standard_library(path: &str) -> bool {
    is_library_header(path) || path.starts_with("/rustc/") || path.ends_with("intrin.h")
}
