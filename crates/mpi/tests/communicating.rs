//! Communicates on each real MPI. The ignored tests are the ranks, which the others launch.
//!
//! `RANKLE_TEST_MPICC` lists the MPIs by their compiler wrappers, separated by colons.

use std::env;
use std::ffi::{CString, c_int};
use std::path::{Path, PathBuf};
use std::process::Command;

use rankle_mpi::{Communicator, Launched, MpiError};

const SETTINGS: [(&str, &str); 9] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader,tcp"),
    ("OMPI_MCA_btl_tcp_if_include", "lo"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("UCX_NET_DEVICES", "lo"),
];

/// A program that owns its MPI, as a library for a rank to load.
const PROGRAM: &str = "#include <mpi.h>
#if defined MPI_ABI_VERSION && MPI_ABI_VERSION > 0
#define MPI_Comm_c2f MPI_Comm_toint
#endif
int start(void) { return MPI_Init(0, 0); }
int finish(void) { return MPI_Finalize(); }
int world(void) { return MPI_Comm_c2f(MPI_COMM_WORLD); }
int null(void) { return MPI_Comm_c2f(MPI_COMM_NULL); }
int inter(void) {
    int rank;
    MPI_Comm comm;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 7, &comm);
    return MPI_Comm_c2f(comm);
}";

fn compilers() -> Vec<PathBuf> {
    let list = env::var("RANKLE_TEST_MPICC").unwrap_or("mpicc.openmpi:mpicc.mpich".into());
    list.split(':').map(PathBuf::from).collect()
}

fn launch(mpicc: &Path, ranks: usize, test: &str, settings: &[(&str, PathBuf)]) {
    let name = mpicc.file_name().unwrap().to_str().unwrap();
    let mpirun = mpicc.with_file_name(name.replace("mpicc", "mpirun").replace("_abi", ""));
    let mut command = Command::new("timeout");
    command.args(["-k", "5", "120"]).arg(mpirun).args(["-n", &ranks.to_string()]);
    command.arg(env::current_exe().unwrap()).args(["--ignored", "--exact", "--nocapture", test]);
    let output = command.envs(SETTINGS).envs(settings.iter().cloned()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}: {text}");
    assert_eq!(text.matches("rank-is-done").count(), ranks, "{command:?}: {text}");
}

#[test]
fn the_launchers_mpi_is_loaded_and_moves_bytes() {
    for mpicc in compilers() {
        let is_standard = mpicc.to_string_lossy().ends_with("_abi");
        let library =
            is_standard.then(|| ("RANKLE_MPI", mpicc.with_file_name("../lib/libmpi_abi.so")));
        launch(&mpicc, 3, "rank_of_a_command", library.as_slice());
    }
}

#[test]
fn a_locally_loaded_mpi_is_found_and_misuse_is_an_error() {
    for mpicc in compilers() {
        let folder = tempfile::tempdir().unwrap();
        let (source, library) = (folder.path().join("it.c"), folder.path().join("it.so"));
        std::fs::write(&source, PROGRAM).unwrap();
        let mut command = Command::new(&mpicc);
        command.args(["-shared", "-fPIC", "-o"]).args([&library, &source]);
        assert!(command.status().unwrap().success(), "{command:?}");
        launch(&mpicc, 2, "rank_of_an_interpreter", &[("TEST_PROGRAM", library)]);
    }
}

fn bytes_of(rank: u32) -> Vec<u8> {
    (0..rank * 100_003).map(|at| (at * 7 + rank) as u8).collect()
}

fn move_bytes(comm: &Communicator) {
    let (rank, size) = (comm.rank(), comm.size());
    let all: Vec<_> = (0..size).map(bytes_of).collect();
    assert!(comm.all_gather(&bytes_of(rank)).unwrap() == all);
    assert_eq!(comm.all_gather(&[]).unwrap(), vec![[0_u8; 0]; size as usize]);
    assert!(comm.gather(1, &bytes_of(rank)).unwrap() == if rank == 1 { all } else { Vec::new() });

    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    let (mut first, mut second, mut own) = (bytes_of(previous), [0; 2], [0; 1]);
    first.fill(0);
    let sends = [(next, &bytes_of(rank)[..]), (rank, &[9]), (next, &[rank as u8, 5])];
    let mut receives = [(previous, &mut first[..]), (previous, &mut second), (rank, &mut own)];
    comm.exchange(&sends, &mut receives).unwrap();
    assert!(first == bytes_of(previous));
    assert_eq!((second, own), ([previous as u8, 5], [9]));

    let short = comm.exchange(&[(next, &[1])], &mut [(previous, &mut [0; 2])]);
    assert!(matches!(short, Err(MpiError::ShortMessage { size_bytes: 1, .. })), "{short:?}");
    assert!(matches!(comm.exchange(&[(size, &[1])], &mut []), Err(MpiError::NoSuchRank { .. })));
}

#[test]
#[ignore = "a rank, which another test launches"]
fn rank_of_a_command() {
    let launched = Launched::start().unwrap().unwrap();
    assert_eq!(launched.world().size(), 3);
    let copy = launched.world().duplicate().unwrap();
    move_bytes(&copy);
    copy.free().unwrap();
    let grid = launched.world().cartesian([1, 3]).unwrap();
    move_bytes(&grid);
    assert_eq!(grid.sum([0.5, grid.rank().into()]).unwrap(), [1.5, 3.0]);
    grid.free().unwrap();
    launched.finalize().unwrap();
    println!("rank-is-done");
}

#[test]
#[ignore = "a rank, which another test launches"]
fn rank_of_an_interpreter() {
    // SAFETY: Each handle comes from MPI, or is refused before MPI sees it.
    let open = |handle| unsafe { Communicator::from_fortran(handle) };
    assert!(matches!(open(0), Err(MpiError::NotLoaded)));
    let path = CString::new(env::var("TEST_PROGRAM").unwrap()).unwrap();
    // SAFETY: The library is PROGRAM, whose functions all have this type.
    let call = |name: &std::ffi::CStr| unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        let function = libc::dlsym(library, name.as_ptr());
        std::mem::transmute::<*mut libc::c_void, extern "C" fn() -> c_int>(function)()
    };
    // SAFETY: Loading runs none of PROGRAM.
    assert!(!unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) }.is_null());
    assert!(matches!(open(0), Err(MpiError::NotInitialised)));
    call(c"start");
    assert!(matches!(open(call(c"null")), Err(MpiError::NullCommunicator)));
    assert!(matches!(open(call(c"inter")), Err(MpiError::InterCommunicator)));
    let world = open(call(c"world")).unwrap();
    move_bytes(&world);
    call(c"finish");
    assert!(matches!(open(0), Err(MpiError::Finalized)));
    assert!(matches!(world.all_gather(&[1]), Err(MpiError::Finalized)));
    world.free().unwrap();
    println!("rank-is-done");
}
