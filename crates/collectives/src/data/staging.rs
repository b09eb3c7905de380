//! Copies between the program's buffers and plain bytes, where only the MPI can: for derived
//! datatypes, and for memory on a GPU. It is local, so ranks may differ in it.

use std::ffi::{c_int, c_uint, c_void};
use std::path::Path;

use rankle_mpi::Handle;
use rankle_mpi::direct::{Direct, Failure, Function, out};
use rankle_mpi::loaded::Object;

use super::Datatype;
use crate::node::Part;

/// `cuPointerGetAttribute`.
type AskCuda = unsafe extern "C" fn(*mut c_void, c_int, usize) -> c_int;
const CU_POINTER_ATTRIBUTE_MEMORY_TYPE: c_int = 2;
const CU_MEMORYTYPE_HOST: c_uint = 1;

/// Tells a GPU's memory from the host's.
#[derive(Clone, Copy)]
pub struct Devices(Option<AskCuda>);

impl Devices {
    /// For buffers that are known to be on the host.
    pub const NONE: Self = Self(None);

    /// The error names a GPU runtime whose memory cannot be told. An MPI that takes GPU buffers
    /// has loaded its runtime by the end of `MPI_Init`.
    pub fn of_process() -> Result<Self, &'static str> {
        let has =
            |name: &str| Object::all().iter().any(|it| it.path.to_string_lossy().contains(name));
        for (library, device, runtime) in
            [("libamdhip64", "/dev/kfd", "HIP"), ("libze_loader", "/dev/dri", "Level Zero")]
        {
            if Path::new(device).exists() && has(library) {
                return Err(runtime);
            }
        }
        if !Path::new("/dev/nvidiactl").exists() && !has("libcuda.so") {
            return Ok(Self::NONE);
        }
        // SAFETY: Loading the driver does not start it, and that is the function's type.
        unsafe {
            let driver = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY);
            let address =
                (!driver.is_null()).then(|| libc::dlsym(driver, c"cuPointerGetAttribute".as_ptr()));
            libc::dlerror();
            Ok(Self(address.and_then(|it| std::mem::transmute::<*mut c_void, Option<AskCuda>>(it))))
        }
    }

    #[inline]
    pub fn hold(self, address: usize) -> bool {
        let mut kind: c_uint = CU_MEMORYTYPE_HOST;
        // SAFETY: This attribute is an unsigned int. It fails for memory that CUDA does not know.
        let asked = self.0.map(|ask| unsafe {
            ask((&raw mut kind).cast(), CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address)
        });
        asked == Some(0) && kind != CU_MEMORYTYPE_HOST
    }
}

/// Sends messages from this rank to itself.
#[derive(Clone, Copy)]
pub struct Stager {
    pub direct: &'static Direct,
    pub devices: Devices,
    pub world: Handle,
    pub rank: u32,
    pub tag: usize,
}

/// An address, a count and a datatype.
type Message = [usize; 3];

impl Stager {
    /// Copies elements of the program's to `bytes` or, without `packs`, from there.
    ///
    /// # Safety
    /// Both must be valid, and of the same size.
    pub unsafe fn copy(
        &self,
        packs: bool,
        address: usize,
        count: usize,
        datatype: &Datatype,
        bytes: Part,
    ) -> Result<(), Failure> {
        let (direct, handle, world) = (self.direct, datatype.handle.0, self.world.0);
        let (plain, size_bytes, mut position) =
            (bytes.address as usize, bytes.size_bytes, 0 as c_int);
        let fits_an_int = size_bytes <= c_int::MAX as usize;
        let has_large = direct.has(Function::SendrecvLarge);
        // SAFETY: The caller vouches for the memory, and each count fits its function.
        unsafe {
            if datatype.is_predefined && fits_an_int && !self.devices.hold(address) {
                return match packs {
                    true => direct.call(
                        Function::Pack,
                        [address, count, handle, plain, size_bytes, out(&mut position), world],
                    ),
                    false => direct.call(
                        Function::Unpack,
                        [plain, size_bytes, out(&mut position), address, count, handle, world],
                    ),
                };
            }
            let function = if has_large { Function::SendrecvLarge } else { Function::Sendrecv };
            let exchange = |packed: Message| {
                let typed = [address, count, handle];
                let ([a, b, c], [d, e, f]) = if packs { (typed, packed) } else { (packed, typed) };
                let (me, tag, status) =
                    (self.rank as usize, self.tag, direct.mpi.abi.status_ignore);
                direct.call(function, [a, b, c, me, tag, d, e, f, me, tag, world, status])
            };
            if fits_an_int || has_large {
                return exchange([plain, size_bytes, direct.packed.0]);
            }
            let mut whole = self.packed_type(size_bytes)?;
            exchange([plain, 1, whole.0]).and(direct.call(Function::TypeFree, [out(&mut whole.0)]))
        }
    }

    /// One element of more packed bytes than an `int` counts.
    unsafe fn packed_type(&self, size_bytes: usize) -> Result<Handle, Failure> {
        const PIECE_BYTES: usize = 1 << 30;
        let (direct, mut piece, mut whole) = (self.direct, Handle(0), Handle(0));
        let mut counts = [size_bytes / PIECE_BYTES, size_bytes % PIECE_BYTES].map(|it| it as c_int);
        let mut offsets = [0, size_bytes - size_bytes % PIECE_BYTES];
        // SAFETY: Each array has two elements, and the handles have this family's width.
        unsafe {
            direct.call(
                Function::TypeContiguous,
                [PIECE_BYTES, direct.packed.0, out(&mut piece.0)],
            )?;
            let mut wide = [piece.0, direct.packed.0];
            let mut narrow = wide.map(|it| it as u32);
            let types =
                if direct.mpi.abi.handle_bytes == 4 { out(&mut narrow) } else { out(&mut wide) };
            direct.call(
                Function::TypeCreateStruct,
                [2, out(&mut counts), out(&mut offsets), types, out(&mut whole.0)],
            )?;
            direct.call(Function::TypeFree, [out(&mut piece.0)])?;
            direct.call(Function::TypeCommit, [out(&mut whole.0)]).map(|()| whole)
        }
    }
}
