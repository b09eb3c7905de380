//! One executable or shared library, and the answer to "who made this call?".

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::demangle::demangle;
use crate::dwarf::DebugInfo;
use crate::elf::Elf;
use crate::function_starts::FunctionStarts;
use crate::instruction::Layout;
use crate::symbol_table::SymbolTable;
use crate::{SymbolError, debug_file, tail_calls};
use rankle_trace::Source;

/// An executable or a shared library, with its debug information if there is any.
///
/// It keeps what it has parsed, so open it once and ask it about every address.
pub struct Module {
    path: PathBuf,
    file: File,
    layout: Layout,
    symbols: SymbolTable,
    function_starts: FunctionStarts,
    debug_info: Option<DebugInfo>,
    calls: tail_calls::Cache,
}

impl Module {
    /// Opens the binary at `path`, which must have `build_id` (in hex) if one was recorded.
    ///
    /// Debug information that is missing or damaged is no error: the symbol tables then serve.
    pub fn open(path: &Path, build_id: Option<&str>) -> Result<Module, SymbolError> {
        let binary = Elf::open(path)?;
        if let Some(recorded) = build_id
            && binary.build_id.as_deref() != Some(recorded)
        {
            return Err(SymbolError::Rebuilt {
                path: path.to_owned(),
                recorded: recorded.to_owned(),
                found: binary.build_id,
            });
        }

        let root = Path::new(debug_file::SYSTEM_ROOT);
        let separate = match binary.has_dwarf() {
            true => None,
            false => debug_file::separate(&binary, root),
        };
        let debug = separate.as_ref().unwrap_or(&binary);
        let supplementary = debug_file::supplementary(debug, root);

        let (headers, debug_headers) = (binary.headers()?, debug.headers()?);
        let supplementary_headers = supplementary.as_ref().and_then(|elf| elf.headers().ok());
        Ok(Module {
            path: path.to_owned(),
            layout: Layout::read(&headers),
            symbols: match separate {
                Some(_) => SymbolTable::read(&[&debug_headers, &headers]),
                None => SymbolTable::read(&[&headers]),
            },
            function_starts: FunctionStarts::read(&headers).unwrap_or_default(),
            debug_info: DebugInfo::load(&debug_headers, supplementary_headers.as_ref()),
            calls: tail_calls::Cache::default(),
            file: binary.into_file(),
        })
    }

    /// Where the program called `callee`, an MPI function in its C spelling such as `MPI_Send`.
    ///
    /// `return_address` is that of the instruction after the call, as the ELF file has it: the
    /// run-time address minus the load bias. A call that the compiler turned into a jump gets
    /// its own line if exactly one line fits, and otherwise the line of the call that led to it.
    pub fn call_site(&self, return_address: u64, callee: &str) -> Source {
        // The return address itself may belong to the next line, or the next function.
        match return_address.checked_sub(1) {
            Some(call) => (self.function_start(call))
                .or_else(|| self.tail_call(return_address, callee))
                .unwrap_or_else(|| self.locate(call)),
            None => Source::default(),
        }
    }

    /// No call ends in a function's first byte: such a site stands for the function itself, as
    /// with the body of an OpenMP region. Its line comes before all that is inlined there.
    fn function_start(&self, address: u64) -> Option<Source> {
        let name = self.symbols.name_at(address)?;
        (self.symbols.name_at(address.checked_sub(1)?) != Some(name)).then_some(())?;
        let (file, line) = self.debug_info.as_ref()?.first_statement(address)?;
        Some(Source { function: Some(demangle(name)), file: Some(file), line: Some(line) })
    }

    fn tail_call(&self, return_address: u64, callee: &str) -> Option<Source> {
        let search = tail_calls::Search {
            debug_info: self.debug_info.as_ref()?,
            symbols: &self.symbols,
            cache: &self.calls,
            callee,
        };
        let is_indirect = || self.layout.is_indirect_call(&self.file, return_address);
        let jumps = search.jumps(return_address, is_indirect);
        // Inlining and cloning make several jumps out of one line.
        let mut places = jumps.iter().map(|&address| self.locate(address));
        let first = places.next()?;
        places.all(|place| place == first).then_some(first)
    }

    fn locate(&self, address: u64) -> Source {
        let debug_info = self.debug_info.as_ref();
        let place = debug_info.and_then(|debug_info| debug_info.locate(address));
        self.with_symbol(place.unwrap_or_default(), address)
    }

    /// The frames at an instruction: those inlined there, the innermost first, and its function.
    /// One without a name goes by the module and the offset at which it starts.
    pub fn frames(&self, address: u64) -> Vec<Source> {
        let mut frames = self.debug_info.as_ref().map_or(Vec::new(), |it| it.frames(address));
        let mut outermost = self.with_symbol(frames.pop().unwrap_or_default(), address);
        let function = outermost.function.get_or_insert_with(|| {
            let start = self.function_starts.before(address).unwrap_or(address);
            format!("{}+{start:#x}", self.path.file_name().unwrap_or_default().display())
        });
        // GCC names the body of a parallel region after the function around it.
        if self.symbols.name_at(address).is_some_and(|name| name.contains("._omp_fn.")) {
            *function += " [OpenMP]";
        }
        frames.push(outermost);
        frames
    }

    fn with_symbol(&self, mut place: Source, address: u64) -> Source {
        let symbol = self.symbols.name_at(address).map(demangle);
        place.function = match (place.function, symbol) {
            // DWARF gives a C++ function with internal linkage its bare name, without its class.
            (Some(bare), Some(full)) if full.ends_with(&format!("::{bare}")) => Some(full),
            (function, symbol) => function.or(symbol),
        };
        place
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Module")).field("path", &self.path).finish_non_exhaustive()
    }
}
