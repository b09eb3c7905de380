//! What has to be known of a datatype.

use std::ffi::{CStr, c_int};

use rankle_mpi::Handle;
use rankle_mpi::direct::{Direct, Failure, Function, out};

use super::Kernel;

/// The groups of predefined types in the standard's section on predefined reductions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Signed,
    Unsigned,
    /// Fortran's, and the types of addresses and counts. They have no logical operations.
    PlainInteger,
    Byte,
    Bool,
    /// Its true is the Fortran compiler's choice.
    Logical,
    Float,
    LongDouble,
    Complex,
    LongDoubleComplex,
    /// A value and its location.
    IntegerAndInt,
    FloatAndInt,
    TwoFloats,
}

impl Element {
    /// The standard gives predefined types their own names, which saves a table for each family.
    fn named(name: &str) -> Option<Self> {
        Some(match name.strip_prefix("MPI_")? {
            "SIGNED_CHAR" | "SHORT" | "INT" | "LONG" | "LONG_LONG" | "LONG_LONG_INT" => {
                Self::Signed
            }
            "INT8_T" | "INT16_T" | "INT32_T" | "INT64_T" => Self::Signed,
            "UNSIGNED_CHAR" | "UNSIGNED_SHORT" | "UNSIGNED" | "UNSIGNED_LONG" => Self::Unsigned,
            "UNSIGNED_LONG_LONG" | "UINT8_T" | "UINT16_T" | "UINT32_T" | "UINT64_T" => {
                Self::Unsigned
            }
            "INTEGER" | "INTEGER1" | "INTEGER2" | "INTEGER4" | "INTEGER8" => Self::PlainInteger,
            "AINT" | "OFFSET" | "COUNT" => Self::PlainInteger,
            "BYTE" => Self::Byte,
            "C_BOOL" | "CXX_BOOL" => Self::Bool,
            "LOGICAL" => Self::Logical,
            "FLOAT" | "DOUBLE" | "REAL" | "DOUBLE_PRECISION" | "REAL4" | "REAL8" => Self::Float,
            "LONG_DOUBLE" => Self::LongDouble,
            "C_COMPLEX" | "C_FLOAT_COMPLEX" | "C_DOUBLE_COMPLEX" | "CXX_FLOAT_COMPLEX" => {
                Self::Complex
            }
            "CXX_DOUBLE_COMPLEX" | "COMPLEX" | "DOUBLE_COMPLEX" | "COMPLEX8" | "COMPLEX16" => {
                Self::Complex
            }
            "C_LONG_DOUBLE_COMPLEX" | "CXX_LONG_DOUBLE_COMPLEX" => Self::LongDoubleComplex,
            "SHORT_INT" | "2INT" | "LONG_INT" | "2INTEGER" => Self::IntegerAndInt,
            "FLOAT_INT" | "DOUBLE_INT" => Self::FloatAndInt,
            "2REAL" | "2DOUBLE_PRECISION" => Self::TwoFloats,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Datatype {
    pub handle: Handle,
    pub size_bytes: usize,
    pub extent_bytes: isize,
    pub is_predefined: bool,
    /// Whether its bytes lie in memory as in a message: without holes, and in order.
    pub is_dense: bool,
    pub element: Option<Element>,
}

/// How a type was made.
struct Envelope {
    combiner: c_int,
    /// Whether with large counts.
    is_large: bool,
    is_made_of_types: bool,
}

/// Describes datatypes, and remembers the predefined ones, whose handles never change their meaning.
#[derive(Clone)]
pub struct Datatypes {
    direct: &'static Direct,
    predefined: Vec<Datatype>,
    /// By type and operation.
    kernels: Vec<([Handle; 2], Kernel)>,
    /// `MPI_COMBINER_NAMED` and `MPI_COMBINER_CONTIGUOUS`, as this MPI numbers them.
    named: c_int,
    contiguous: c_int,
}

impl Datatypes {
    /// # Safety
    /// MPI must be running.
    pub unsafe fn new(direct: &'static Direct) -> Result<Self, Failure> {
        // Arguments that do not count may be null. Where they do, MPI gets the call and refuses it.
        let null = Datatype {
            handle: direct.datatype_null,
            size_bytes: 0,
            extent_bytes: 0,
            is_predefined: true,
            is_dense: true,
            element: None,
        };
        let (mut types, mut pair) = (
            Self { direct, predefined: vec![null], kernels: Vec::new(), named: 0, contiguous: 0 },
            Handle(0),
        );
        // SAFETY: Both types are valid when asked about.
        unsafe {
            direct.call(Function::TypeContiguous, [2, direct.byte.0, out(&mut pair.0)])?;
            (types.named, types.contiguous) =
                (types.envelope(direct.byte)?.combiner, types.envelope(pair)?.combiner);
            direct.call(Function::TypeFree, [out(&mut pair.0)])?;
        }
        Ok(types)
    }

    unsafe fn envelope(&self, handle: Handle) -> Result<Envelope, Failure> {
        let (mut counts, mut combiner) = ([0_i64; 4], 0 as c_int);
        let [a, b, c, d] = counts.each_mut().map(out);
        let has_large = self.direct.has(Function::TypeGetEnvelopeLarge);
        // SAFETY: The caller vouches for the type, and each count has room for either width.
        unsafe {
            match has_large {
                true => self.direct.call(
                    Function::TypeGetEnvelopeLarge,
                    [handle.0, a, b, c, d, out(&mut combiner)],
                ),
                false => self
                    .direct
                    .call(Function::TypeGetEnvelope, [handle.0, a, b, c, out(&mut combiner)]),
            }?;
        }
        let is_made_of_types = counts[2 + usize::from(has_large)] > 0;
        Ok(Envelope { combiner, is_large: has_large && counts[2] > 0, is_made_of_types })
    }

    /// # Safety
    /// The handle must be valid or null.
    #[inline]
    pub unsafe fn get(&mut self, handle: Handle) -> Result<Datatype, Failure> {
        match self.predefined.iter().find(|it| it.handle == handle) {
            Some(known) => Ok(*known),
            // SAFETY: The caller vouches for the handle.
            None => unsafe { self.describe(handle) },
        }
    }

    /// The operation on a type, if both are predefined and the standard allows it.
    #[inline]
    pub fn kernel(&mut self, datatype: &Datatype, operation: Handle) -> Option<Kernel> {
        let key = [datatype.handle, operation];
        if let Some((_, kernel)) = self.kernels.iter().find(|it| it.0 == key) {
            return Some(*kernel);
        }
        Kernel::of(self.direct, datatype, operation).inspect(|it| self.kernels.push((key, *it)))
    }

    unsafe fn describe(&mut self, handle: Handle) -> Result<Datatype, Failure> {
        let (direct, mut lower_bytes, mut extent_bytes) = (self.direct, 0_isize, 0_isize);
        // SAFETY: The caller vouches for the handle, and MPI for the type that it is made from.
        unsafe {
            let Envelope { combiner, is_large, .. } = self.envelope(handle)?;
            direct.call(
                Function::TypeGetExtent,
                [handle.0, out(&mut lower_bytes), out(&mut extent_bytes)],
            )?;
            let size_bytes = direct.mpi.size_bytes(1, handle) as usize;
            let is_predefined = combiner == self.named;
            let is_dense = is_predefined && size_bytes as isize == extent_bytes;
            let mut datatype = Datatype {
                handle,
                size_bytes,
                extent_bytes,
                is_predefined,
                is_dense,
                element: None,
            };
            if is_predefined {
                // Twice the largest MPI_MAX_OBJECT_NAME.
                let (mut name, mut length) = ([0_u8; 256], 0 as c_int);
                direct.call(Function::TypeGetName, [handle.0, out(&mut name), out(&mut length)])?;
                datatype.element = CStr::from_bytes_until_nul(&name)
                    .ok()
                    .and_then(|it| Element::named(it.to_str().ok()?));
                self.predefined.push(datatype);
            } else if combiner == self.contiguous && !is_large {
                let (mut count, mut unused, mut inner) = (0 as c_int, 0_isize, Handle(0));
                let arguments =
                    [handle.0, 1, 0, 1, out(&mut count), out(&mut unused), out(&mut inner.0)];
                direct.call(Function::TypeGetContents, arguments)?;
                datatype.is_dense = self.get(inner)?.is_dense;
                // Fortran's types of a given precision have no name, yet must not be freed.
                if self.envelope(inner)?.is_made_of_types {
                    direct.call(Function::TypeFree, [out(&mut inner.0)])?;
                }
            }
            Ok(datatype)
        }
    }
}
