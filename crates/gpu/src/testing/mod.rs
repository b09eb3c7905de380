//! A device for tests: the CPU emulation, or the first card if `RANKLE_TEST_GPU=real`.

mod program;

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

pub use program::{ProgramMemory, ballast, symbol};

use crate::driver::{CONSTANTS, Driver, Newer};
use crate::nvrtc::Nvrtc;
use crate::{Compiler, Device, binding};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The device, which no other test uses meanwhile, so that traffic and free memory mean something.
pub struct TestDevice {
    /// The device.
    pub device: Device,
    _turn: MutexGuard<'static, ()>,
}

impl std::ops::Deref for TestDevice {
    type Target = Device;

    fn deref(&self) -> &Device {
        &self.device
    }
}

/// Whether the tests run on the emulation.
pub fn is_emulated() -> bool {
    std::env::var_os("RANKLE_TEST_GPU").is_none_or(|value| value != "real")
}

/// Waits for the device to be free. Panics if there is none.
pub fn device() -> TestDevice {
    static TURN: Mutex<()> = Mutex::new(());
    static DEVICE: OnceLock<Device> = OnceLock::new();
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let device = DEVICE.get_or_init(|| {
        load_emulation();
        Device::open(0).unwrap_or_else(|error| panic!("{error}"))
    });
    TestDevice { device: device.clone(), _turn: turn }
}

/// From here on, the loader answers to CUDA's names with the emulation, unless a card is wanted.
pub fn load_emulation() {
    if !is_emulated() {
        return;
    }
    for name in ["libcuda.so.1", "libnvrtc.so.13"] {
        std::mem::forget(binding::load(emulation_folder().join(name)).unwrap());
    }
}

/// The real NVRTC of CUDA 12 or 13.
pub fn compiler(cuda_version: u32) -> Compiler {
    // Else this would be the first of its name, and other tests would take it for the emulation's.
    load_emulation();
    let package = if cuda_version == 12 { "cuda_nvrtc" } else { "cu13" };
    Compiler::open(&nvidia_file(&format!("{package}/lib/libnvrtc.so.{cuda_version}"))).unwrap()
}

/// Compiles a test's own kernels with both real NVRTCs, which the emulation never does.
pub fn assert_compiles(source: &str) {
    for (cuda_version, architecture) in [(12, 70), (13, 90)] {
        let compiled = compiler(cuda_version).compile(source, architecture, &[]).unwrap();
        assert!(compiled.image.starts_with(b"\x7fELF"));
        assert!(!compiled.log.contains("rankle.cu("), "{}", compiled.log);
    }
}

/// Builds the emulation if need be. A program uses it with this folder in `LD_LIBRARY_PATH`.
pub fn emulation_folder() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = Path::new(REPOSITORY).join("target/gpu-emulation");
        let script = Path::new(REPOSITORY).join("scripts/build-gpu-emulation.sh");
        assert!(Command::new(script).arg(&folder).status().unwrap().success());
        folder.canonicalize().unwrap()
    })
}

/// A file of NVIDIA's packages that `make test` installs, such as `cu13/include/cuda.h`.
pub fn nvidia_file(path: &str) -> PathBuf {
    let pythons = std::fs::read_dir(Path::new(REPOSITORY).join("target/venv/lib"));
    let mut files = pythons
        .into_iter()
        .flatten()
        .map(|python| python.unwrap().path().join("site-packages/nvidia").join(path));
    let file = files.find(|file| file.exists());
    file.unwrap_or_else(|| panic!("{path} is not in target/venv; `make test` installs it"))
}

/// The functions that are bound, with their parameters' Rust types.
pub fn signatures() -> Vec<(&'static str, &'static [&'static str])> {
    [Driver::SIGNATURES, Newer::SIGNATURES, Nvrtc::SIGNATURES].concat()
}

/// The names of a struct in a header, and the name, offset and size of each of its fields.
pub type Layout = (&'static [&'static str], &'static [(&'static str, usize, usize)]);

/// The same for CUPTI.
pub const CUPTI_SIGNATURES: &[(&str, &[&str])] = crate::cupti::Functions::SIGNATURES;
/// The constants that are taken from CUPTI's headers.
pub const CUPTI_CONSTANTS: &[(&str, c_int)] = crate::cupti::records::CONSTANTS;
/// The beginnings of its records. Fields that are not read start with an underscore.
pub const CUPTI_LAYOUTS: &[Layout] = crate::cupti::records::LAYOUTS;

/// The constants that are taken from `cuda.h`.
pub fn constants() -> &'static [(&'static str, c_int)] {
    CONSTANTS
}
