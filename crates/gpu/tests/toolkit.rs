//! Our bindings against NVIDIA's own headers and compilers, and how those are found. Needs no GPU.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use rankle_gpu::Device;
use rankle_gpu::testing::{self, nvidia_file};

const KERNEL: &str = r#"extern "C" __global__ void one(int *out) { *out = 1; }"#;

/// Describes a type by its width and those of the types that it points to.
const SHAPES: &str = "
#include <type_traits>
template <class T, class = void> constexpr long shape = 0;
template <class T> constexpr long shape<T, std::enable_if_t<std::is_scalar_v<T>>> =
    sizeof(T) + 16 * shape<std::conditional_t<std::is_pointer_v<T>, std::remove_pointer_t<T>, void>>;
template <long...> struct List {};
template <class R, class... P> List<shape<R>, shape<P>...> shapes(R (*)(P...));
";

/// What `ProgramMemory` takes for granted.
const VIRTUAL_MEMORY: &str = "
static_assert(sizeof(CUmemAllocationProp) == 32 && offsetof(CUmemAllocationProp, location) == 8);
static_assert(sizeof(CUmemAccessDesc) == 12 && offsetof(CUmemAccessDesc, flags) == 8);
static_assert(CU_MEM_ALLOCATION_TYPE_PINNED == 1 && CU_MEM_LOCATION_TYPE_DEVICE == 1);
static_assert(CU_MEM_ACCESS_FLAGS_PROT_READWRITE == 3 && CU_MEM_ATTACH_GLOBAL == 1);
";

fn shape(rust_type: &str) -> u64 {
    match rust_type.strip_prefix("*mut ").or(rust_type.strip_prefix("*const ")) {
        Some(target) => 8 + 16 * shape(target),
        None => match rust_type {
            "c_void" => 0,
            "c_char" | "u8" => 1,
            "c_int" | "c_uint" => 4,
            "Handle" | "u64" | "usize" => 8,
            other => panic!("{other}"),
        },
    }
}

/// Assertions that a header has these functions and constants.
fn assertions(signatures: &[(&str, &[&str])], constants: &[(&str, i32)]) -> String {
    let mut source = SHAPES.to_owned();
    for (name, parameters) in signatures {
        let list: String = parameters.iter().map(|p| format!(", {}", shape(p))).collect();
        let same = format!("std::is_same_v<decltype(shapes({name})), List<4{list}>>");
        // A macro of this name would mean that the header has moved on to a later version.
        writeln!(source, "#ifdef {name}\n#error {name}\n#endif\nstatic_assert({same});").unwrap();
    }
    for (name, value) in constants {
        writeln!(source, "static_assert({name} == {value});").unwrap();
    }
    source
}

fn compiles(source: &str, include_folders: &[&Path]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("check.cpp"), source).unwrap();
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-fsyntax-only", "check.cpp"]).current_dir(&folder);
    for folder in include_folders {
        compiler.arg("-I").arg(folder);
    }
    compiler.status().unwrap().success()
}

#[test]
fn the_bindings_and_the_emulation_agree_with_nvidias_headers() {
    let source = format!(
        "#include <cuda.h>\n#include <nvrtc.h>\n#include <cuda_emulation.h>{}{VIRTUAL_MEMORY}",
        assertions(&testing::signatures(), testing::constants())
    );
    assert!(compiles(&source, &[&nvidia_file("cu13/include"), testing::emulation_folder()]));
}

/// The struct that a CUPTI delivers is the one with the highest number, such as `…Kernel9`.
fn newest(header: &str, stem: &str) -> String {
    let names = header.lines().filter_map(|line| line.strip_prefix("} ")?.strip_suffix(';'));
    let number = |name: &str| format!("0{}", name.strip_prefix(stem)?).parse::<u32>().ok();
    names.filter_map(|name| Some((number(name)?, name))).max().unwrap().1.to_owned()
}

/// `RANKLE_TEST_CUPTI_HEADERS` lists more folders, to check a release before it is accepted.
#[test]
fn cuptis_records_begin_as_declared() {
    let more = std::env::var_os("RANKLE_TEST_CUPTI_HEADERS");
    let installed = ["cu13/include", "cuda_cupti/include"].map(nvidia_file);
    for folder in installed.iter().cloned().chain(more.iter().flat_map(std::env::split_paths)) {
        let header = std::fs::read_to_string(folder.join("cupti_activity.h")).unwrap();
        let mut source = "#include <cupti_activity.h>\n#include <cupti_version.h>".to_owned();
        source += &assertions(testing::CUPTI_SIGNATURES, testing::CUPTI_CONSTANTS);
        for (stems, fields) in testing::CUPTI_LAYOUTS {
            for name in stems.iter().map(|stem| newest(&header, stem)) {
                for (field, offset, size) in fields.iter().filter(|it| !it.0.starts_with('_')) {
                    let field = field.trim_start_matches("r#");
                    writeln!(source, "static_assert(offsetof({name}, {field}) == {offset});")
                        .unwrap();
                    writeln!(source, "static_assert(sizeof({name}::{field}) == {size});").unwrap();
                }
            }
        }
        assert!(compiles(&source, &[&folder, &installed[0]]), "{}", folder.display());
    }
}

#[test]
fn nvrtc_gives_machine_code_or_ptx_or_its_complaint() {
    let compiler = testing::compiler(13);
    assert!(compiler.compile(KERNEL, 90, &[]).unwrap().image.starts_with(b"\x7fELF"));
    let for_a_future_card = compiler.compile(KERNEL, 990, &[]).unwrap().image;
    assert!(String::from_utf8(for_a_future_card).unwrap().contains(".entry one"));
    let error = compiler.compile("int f() { return nonsense; }", 90, &[]).unwrap_err();
    assert!(error.to_string().contains("nonsense"), "{error}");
}

/// Runs `child` below on the emulated driver, without the emulation's NVRTC.
fn load_with(variables: &[(&str, &Path)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let driver = testing::emulation_folder().join("libcuda.so.1");
    std::os::unix::fs::symlink(driver, folder.path().join("libcuda.so.1")).unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "child", "--ignored", "--nocapture"]).env_clear();
    child.env("PATH", "/usr/bin:/bin").env("LD_LIBRARY_PATH", folder.path());
    let output = child.envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "a part of other tests, which run it in a process of its own"]
fn child() {
    assert_eq!(Device::owning(KERNEL.as_ptr() as usize, 1).unwrap(), None);
    assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("libcuda"));
    match Device::open(0).and_then(|device| device.load(KERNEL)) {
        Ok(_) => println!("loaded"),
        Err(error) => println!("{error}"),
    }
    // Host memory is never refused, whatever the driver.
    assert_eq!(Device::owning(KERNEL.as_ptr() as usize, 1).unwrap(), None);
    let (address, size_bytes) = testing::ProgramMemory::Managed.allocate();
    if let Err(error) = Device::owning(address as usize, size_bytes) {
        println!("{error}");
    }
}

#[test]
fn nvrtc_is_found_in_a_python_environment() {
    let folder = tempfile::tempdir().unwrap();
    let package = folder.path().join("lib/python3.12/site-packages/nvidia/cu13");
    std::fs::create_dir_all(&package).unwrap();
    std::os::unix::fs::symlink(testing::emulation_folder(), package.join("lib")).unwrap();
    assert!(load_with(&[("VIRTUAL_ENV", folder.path())]).contains("loaded\n"));
}

#[test]
fn a_driver_for_cuda_11_is_refused() {
    let said = load_with(&[("RANKLE_EMULATION_CUDA", Path::new("11"))]);
    assert_eq!(said.matches("needs a driver for CUDA 12 or later").count(), 2, "{said}");
}

#[test]
fn a_wrong_nvrtc_is_named_with_the_remedy() {
    let said = load_with(&[("RANKLE_NVRTC", Path::new("/no/libnvrtc.so"))]);
    assert!(said.contains("/no/libnvrtc.so cannot be loaded"), "{said}");

    let too_new = testing::emulation_folder().join("libnvrtc.so.13");
    let said = load_with(&[("RANKLE_NVRTC", &too_new), ("RANKLE_EMULATION_CUDA", Path::new("12"))]);
    assert!(said.contains("is for CUDA 13, while the driver runs only CUDA 12"), "{said}");
    assert!(said.contains("pip install nvidia-cuda-nvrtc-cu12"), "{said}");
}
