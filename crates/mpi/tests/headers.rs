//! Checks the table and the constants against each real `mpi.h`.
//!
//! `RANKLE_TEST_MPICC` lists the compiler wrappers to try, separated by colons.

use std::collections::BTreeMap;
use std::process::Command;

use rankle_mpi::abi::{self, Abi, Predefined};
use rankle_mpi::direct::Reduction;
use rankle_mpi::table::{Role, Symbol, symbols};

fn compilers() -> Vec<String> {
    let list = std::env::var("RANKLE_TEST_MPICC").unwrap_or("mpicc.openmpi:mpicc.mpich".into());
    list.split(':').map(String::from).collect()
}

fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Each function's parameters, without spaces or `const`, such as `MPI_Comm*newcomm`.
fn prototypes(mpicc: &str) -> BTreeMap<String, Vec<String>> {
    let flags = ["-E", "-P", "-D__attribute__(x)=", "-include", "mpi.h", "-x", "c", "/dev/null"];
    let header = stdout_of(Command::new(mpicc).args(flags));
    let declarations = header.split(';').filter_map(|declaration| {
        let (head, rest) = declaration.trim().strip_prefix("int ")?.split_once('(')?;
        let parameters = rest.rsplit_once(')')?.0.split(',').filter(|it| it.trim() != "void");
        let parameters = parameters.map(|it| it.replace("const ", "").split_whitespace().collect());
        Some((head.trim().to_owned(), parameters.collect()))
    });
    declarations.filter(|(name, _)| name.starts_with("MPI_")).collect()
}

fn fits(symbol: &Symbol, role: Role, parameter: &str) -> bool {
    let is_pointer = parameter.contains(['*', '[']);
    let value = |c_type: &str| parameter.starts_with(c_type) && !is_pointer;
    let pointer = |c_type: &str| parameter.starts_with(c_type) && is_pointer;
    let named = |words: &[&str]| words.iter().any(|word| parameter.contains(word));
    let count = if symbol.shape.large_counts { "MPI_Count" } else { "int" };
    let partitioned = symbol.shape.position(Role::Partitions).is_some();
    match role {
        Role::Other => !value("double") && !value("float") && parameter != "...",
        Role::Buffer => pointer("void") && named(&["send"]),
        Role::ReceiveBuffer => pointer("void") && named(&["recv"]),
        // Some headers make this one wide, and its lower half is read.
        Role::Count => (value(count) || partitioned && value("MPI_Count")) && named(&["count"]),
        Role::ReceiveCount => value(count) && named(&["recvcount"]),
        Role::Counts => pointer(count) && named(&["counts"]),
        Role::ReceiveCounts => pointer(count) && named(&["recvcounts"]),
        Role::Type => value("MPI_Datatype") && !named(&["recv", "target"]),
        Role::ReceiveType => value("MPI_Datatype") && named(&["recv"]),
        Role::Types => pointer("MPI_Datatype") && named(&["send"]),
        Role::ReceiveTypes => pointer("MPI_Datatype") && named(&["recv"]),
        Role::Partitions => value("int") && named(&["partitions"]),
        Role::Peer => value("int") && named(&["dest", "root", "rank"]),
        Role::Source => value("int") && (named(&["source"]) || partitioned && named(&["dest"])),
        Role::Tag => value("int") && named(&["tag"]) && !named(&["recv"]),
        Role::ReceiveTag => value("int") && named(&["tag"]) && !named(&["send"]),
        Role::Comm => value("MPI_Comm"),
        Role::Win => value("MPI_Win"),
        Role::File => value("MPI_File"),
        Role::CommPointer => pointer("MPI_Comm"),
        Role::WinPointer => pointer("MPI_Win"),
        Role::FilePointer => pointer("MPI_File"),
        Role::SessionPointer => pointer("MPI_Session"),
        Role::Requests => pointer("MPI_Request") || pointer("MPIO_Request"),
        Role::RequestCount => value("int") && named(&["count"]),
        Role::Message => pointer("MPI_Message"),
        Role::Status => pointer("MPI_Status") && !named(&["statuses"]),
        Role::Statuses => pointer("MPI_Status") && named(&["statuses"]),
        Role::Flag => pointer("int") && named(&["flag"]),
        Role::Indices => pointer("int") && named(&["ind"]),
        Role::IndexCount => pointer("int") && named(&["outcount"]),
        Role::Level => value("int") && named(&["level"]),
    }
}

#[test]
fn every_row_fits_its_prototype() {
    for mpicc in compilers() {
        let prototypes = prototypes(&mpicc);
        let mut checked = 0;
        for symbol in symbols() {
            let Some(parameters) = prototypes.get(&symbol.name) else { continue };
            let roles = &symbol.function.parameters;
            let is_variadic = parameters.last().is_some_and(|it| it.contains("..."));
            let parameters = &parameters[..parameters.len() - usize::from(is_variadic)];
            let roles = &roles[..if is_variadic { parameters.len() } else { roles.len() }];
            assert_eq!(roles.len(), parameters.len(), "{mpicc}: {} {parameters:?}", symbol.name);
            for (role, parameter) in roles.iter().zip(parameters) {
                assert!(
                    fits(symbol, *role, parameter),
                    "{mpicc}: {} {role:?} {parameter}",
                    symbol.name
                );
            }
            checked += 1;
        }
        assert!(checked > 170, "{mpicc}: only {checked} prototypes were found");
    }
}

#[test]
fn every_function_outside_the_table_is_local() {
    const LOCAL: &str = "_c2f _f2c _f082 _f2f08 _fromint _toint _T_ Type_ Group_ Info_ Op_ Status_ \
        Abi_ Aint_ Get_address Get_count Get_elements Get_hw Get_library Get_processor Get_version \
        _errhandler Errhandler_ Error_ _error_ _attr Attr_ _keyval Keyval_ _get_name _set_name \
        _get_info Pack Unpack _mem Address Initialized Finalized Is_thread_main Query_thread \
        Comm_rank Comm_size Comm_compare Comm_group Comm_remote_ Comm_test_inter \
        Comm_get_parent Cart_coords Cart_get Cart_map Cart_rank Cart_shift Cartdim_get Dims_create \
        Graph_get Graph_map raph_neighbors Graphdims_get Topo_test Test_cancelled Grequest_ \
        Reduce_local Register_datarep Open_port Close_port Buffer_attach _attach_buffer Win_attach \
        Win_detach Win_get_group Win_shared_query Session_get_ Session_set_info File_get_amode File_get_atomicity \
        File_get_byte_offset File_get_group File_get_position File_get_type_extent File_get_view \
        DUP_FN NULL_COPY_FN NULL_DELETE_FN";
    for mpicc in compilers() {
        let is_known = |name: &String| {
            symbols().iter().any(|symbol| symbol.name == *name)
                || LOCAL.split_whitespace().any(|part| name.contains(part))
        };
        let unknown: Vec<_> = prototypes(&mpicc).into_keys().filter(|it| !is_known(it)).collect();
        assert_eq!(unknown, [""; 0], "{mpicc}");
    }
}

fn conditions(abi: &Abi) -> Vec<String> {
    let numbers = [
        ("sizeof(MPI_Comm)", abi.handle_bytes as i64),
        ("sizeof(MPI_Request)", abi.handle_bytes as i64),
        ("sizeof(MPI_Datatype)", abi.handle_bytes as i64),
        ("sizeof(MPI_Message)", abi.handle_bytes as i64),
        ("sizeof(MPI_Win)", abi.handle_bytes as i64),
        ("sizeof(MPI_File)", 8),
        ("sizeof(MPI_Count)", 8),
        ("sizeof(MPI_Status)", abi.status_bytes as i64),
        ("offsetof(MPI_Status, MPI_SOURCE)", abi.status_source_offset as i64),
        ("offsetof(MPI_Status, MPI_TAG)", abi.status_source_offset as i64 + 4),
        ("MPI_STATUS_IGNORE", abi.status_ignore as i64),
        ("MPI_STATUSES_IGNORE", abi.status_ignore as i64),
        ("MPI_IN_PLACE", abi.in_place as i64),
        ("MPI_ANY_SOURCE", abi.any_source.into()),
        ("MPI_ANY_TAG", abi.any_tag.into()),
        ("MPI_PROC_NULL", abi.proc_null.into()),
        ("(MPI_ROOT < 0)", 1),
        ("MPI_UNDEFINED", abi::UNDEFINED.into()),
        ("MPI_SUCCESS", 0),
        ("MPI_ERR_TRUNCATE", abi.err_truncate.into()),
        ("MPI_ERR_OTHER", abi.err_other.into()),
        ("MPI_CART", abi.cart.into()),
        ("MPI_GRAPH", abi.graph.into()),
        ("MPI_DIST_GRAPH", abi.dist_graph.into()),
        ("MPI_THREAD_FUNNELED", abi.thread_funneled.into()),
        ("MPI_ORDER_C", abi.order_c.into()),
        ("(MPI_MAX_ERROR_STRING <= 1024)", 1),
    ];
    let handles = [
        ("MPI_COMM_WORLD", abi.comm_world),
        ("MPI_COMM_NULL", abi.comm_null),
        ("MPI_REQUEST_NULL", abi.request_null),
        ("MPI_DATATYPE_NULL", abi.datatype_null),
        ("MPI_BYTE", abi.byte),
        ("MPI_DOUBLE", abi.double),
        ("MPI_ERRORS_RETURN", abi.errors_return),
        ("MPI_COMM_SELF", abi.comm_self),
        ("MPI_PACKED", abi.packed),
    ];
    let reductions =
        Reduction::HANDLES.map(|(it, ..)| (format!("MPI_{it:?}").to_uppercase(), it.handle(abi)));
    let handles =
        handles.map(|(name, handle)| (name.to_owned(), handle)).into_iter().chain(reductions);
    let numbers = numbers.map(|(name, value)| format!("(long){name} == {value}"));
    let handles = handles.map(|(name, handle)| match handle {
        Predefined::Value(value) => format!("(long){name} == {value}"),
        Predefined::Symbol(symbol) => format!("(long){name} == (long)&{symbol}"),
    });
    numbers.into_iter().chain(handles).collect()
}

#[test]
fn the_constants_are_those_of_the_header() {
    let checks = |abi: &Abi| -> String {
        assert!(abi::MAX_STATUS_BYTES >= abi.status_bytes);
        conditions(abi).iter().map(|it| format!("if (!({it})) puts(\"{it}\");\n")).collect()
    };
    let program = format!(
        "#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n\
         #if defined MPI_ABI_VERSION && MPI_ABI_VERSION > 0\n{}#elif defined OPEN_MPI\n{}#else\n{}#endif\n\
         puts(\"checked\"); }}",
        checks(&abi::STANDARD),
        checks(&abi::OPEN_MPI),
        checks(&abi::MPICH),
    );
    for mpicc in compilers() {
        let folder = tempfile::tempdir().unwrap();
        let (source, binary) = (folder.path().join("check.c"), folder.path().join("check"));
        std::fs::write(&source, &program).unwrap();
        stdout_of(Command::new(&mpicc).arg(&source).arg("-o").arg(&binary));
        assert_eq!(stdout_of(&mut Command::new(&binary)), "checked\n", "{mpicc}");
    }
}
