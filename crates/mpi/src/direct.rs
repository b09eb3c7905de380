//! MPI's own functions, called past every tool, for the code that carries out collectives.

use std::ffi::c_int;
use std::sync::OnceLock;

use crate::abi::{self, Predefined};
use crate::calls::Calls;
use crate::functions::Addresses;
pub use crate::functions::Function;
use crate::library::handle_in;
pub use crate::library::out;
use crate::loaded::Object;
use crate::{Handle, Mpi, MpiError};

/// A predefined operation of a reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Reduction {
    Sum,
    Max,
    Min,
    Prod,
    Land,
    Lor,
    Lxor,
    Band,
    Bor,
    Bxor,
    Maxloc,
    Minloc,
}

impl Reduction {
    /// Each one, with its handle in Open MPI, in MPICH and in the standard ABI.
    pub const HANDLES: [(Self, &str, usize, usize); 12] = [
        (Self::Sum, "ompi_mpi_op_sum", 0x5800_0003, 0x21),
        (Self::Max, "ompi_mpi_op_max", 0x5800_0001, 0x23),
        (Self::Min, "ompi_mpi_op_min", 0x5800_0002, 0x22),
        (Self::Prod, "ompi_mpi_op_prod", 0x5800_0004, 0x24),
        (Self::Land, "ompi_mpi_op_land", 0x5800_0005, 0x30),
        (Self::Lor, "ompi_mpi_op_lor", 0x5800_0007, 0x31),
        (Self::Lxor, "ompi_mpi_op_lxor", 0x5800_0009, 0x32),
        (Self::Band, "ompi_mpi_op_band", 0x5800_0006, 0x28),
        (Self::Bor, "ompi_mpi_op_bor", 0x5800_0008, 0x29),
        (Self::Bxor, "ompi_mpi_op_bxor", 0x5800_000a, 0x2a),
        (Self::Maxloc, "ompi_mpi_op_maxloc", 0x5800_000c, 0x39),
        (Self::Minloc, "ompi_mpi_op_minloc", 0x5800_000b, 0x38),
    ];

    /// Its handle in a family.
    pub fn handle(self, family: &abi::Abi) -> Predefined {
        let (_, symbol, mpich, standard) = Self::HANDLES[self as usize];
        match *family {
            abi::MPICH => Predefined::Value(mpich),
            abi::STANDARD => Predefined::Value(standard),
            _ => Predefined::Symbol(symbol),
        }
    }
}

/// A function has returned an error.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    /// Which.
    pub function: Function,
    /// What it returned.
    pub code: c_int,
}

/// The process's MPI, with the handles that collectives need.
pub struct Direct {
    /// The local questions.
    pub mpi: &'static Mpi,
    /// `MPI_COMM_SELF`.
    pub comm_self: Handle,
    /// `MPI_BYTE`.
    pub byte: Handle,
    /// `MPI_DOUBLE`.
    pub double: Handle,
    /// `MPI_PACKED`.
    pub packed: Handle,
    /// `MPI_DATATYPE_NULL`.
    pub datatype_null: Handle,
    calls: &'static Calls,
    reductions: [Handle; 12],
    addresses: Addresses,
}

impl Direct {
    /// A failure is not remembered, since the program may yet load its MPI.
    pub fn of_process() -> Result<&'static Self, MpiError> {
        static DIRECT: OnceLock<Direct> = OnceLock::new();
        if let Some(direct) = DIRECT.get() {
            return Ok(direct);
        }
        let library = Calls::library()?;
        let direct = Self::bind(Calls::unseen()?, &library)
            .ok_or_else(|| MpiError::Unknown { library: library.path.to_string_lossy().into() })?;
        Ok(DIRECT.get_or_init(|| direct))
    }

    fn bind(calls: &'static Calls, library: &Object) -> Option<Self> {
        let family = &calls.mpi.abi;
        let reductions =
            Reduction::HANDLES.iter().map(|it| handle_in(library, it.0.handle(family)));
        Some(Self {
            mpi: &calls.mpi,
            comm_self: handle_in(library, family.comm_self)?,
            byte: calls.mpi.byte,
            double: calls.double,
            packed: handle_in(library, family.packed)?,
            datatype_null: handle_in(library, family.datatype_null)?,
            calls,
            reductions: reductions.collect::<Option<Vec<_>>>()?.try_into().ok()?,
            addresses: calls.addresses.clone(),
        })
    }

    /// Whether this MPI has a function.
    pub fn has(&self, function: Function) -> bool {
        self.addresses.has(function)
    }

    /// What a handle stands for, unless it is the program's own operation.
    #[inline]
    pub fn reduction(&self, handle: Handle) -> Option<Reduction> {
        Some(Reduction::HANDLES[self.reductions.iter().position(|it| *it == handle)?].0)
    }

    /// The handle of an operation.
    pub fn handle_of(&self, reduction: Reduction) -> Handle {
        self.reductions[reduction as usize]
    }

    /// Calls a function.
    ///
    /// # Safety
    /// The MPI must have it, and the arguments must be its own.
    #[inline(always)]
    pub unsafe fn call<const N: usize>(
        &self,
        function: Function,
        arguments: [usize; N],
    ) -> Result<(), Failure> {
        // SAFETY: The caller vouches for the function and the arguments.
        let code = unsafe { self.addresses.call(function, arguments) };
        if code == 0 { Ok(()) } else { Err(Failure { function, code }) }
    }

    /// A failure in words.
    #[cold]
    pub fn explain(&self, failure: Failure) -> MpiError {
        self.calls.explain(failure.function, failure.code)
    }
}
