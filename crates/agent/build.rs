//! Writes one `export!` line for each symbol in the tables of MPI, file and OpenMP functions, and a
//! type for each shape of MPI call that is worth code of its own.

#[allow(dead_code)]
#[path = "../recorder/src/files/table.rs"]
mod files;
#[path = "../recorder/src/openmp/table.rs"]
mod openmp;

use std::path::Path;
use std::{env, fs};

use rankle_mpi::table::{Form, Operation, Shape, Share, Symbol, symbols};

/// The calls that programs make millions of times, and that can take well under a microsecond.
fn is_frequent(shape: &Shape) -> bool {
    match shape.operation {
        Operation::Transfer => shape.form != Form::Persistent,
        Operation::Complete | Operation::Probe => true,
        Operation::Collective(Share::Count) => shape.form == Form::Blocking,
        _ => false,
    }
}

fn shape_type(name: &str, Symbol { shape, function, .. }: &Symbol) -> String {
    let Shape { operation, form, large_counts, .. } = shape;
    let operation = format!("{operation:?}").replace('(', "(table::Share::");
    let roles: String =
        function.parameters.iter().map(|it| format!("table::Role::{it:?},")).collect();
    format!(
        "#[derive(Clone, Copy)] struct {name};
         impl Shaped for {name} {{
             const KNOWN: Option<&'static table::Shape> = Some(&table::Shape::new(
                 table::Operation::{operation}, table::Form::{form:?}, {large_counts}, &[{roles}]));
         }}\n"
    )
}

fn export(index: usize, name: &str, way: &str, arity: usize) -> String {
    let words: String = (0..arity).map(|at| format!(" word{at}")).collect();
    format!("export!({index}, {name}, {way},{words});\n")
}

fn main() {
    let mut code = format!("const SYMBOLS: usize = {};\n", symbols().len());
    for (index, symbol) in symbols().iter().enumerate() {
        let first_alike = symbols().iter().position(|other| other.shape == symbol.shape);
        let shape = match first_alike.filter(|_| is_frequent(&symbol.shape)) {
            Some(first) => format!("Shape{first}"),
            None => "AnyShape".into(),
        };
        if shape == format!("Shape{index}") {
            code += &shape_type(&shape, symbol);
        }
        code += &export(index, &symbol.name, &format!("Mpi<{shape}>"), symbol.shape.arity);
    }
    for (index, (name, _, arity, ..)) in files::FUNCTIONS.iter().enumerate() {
        code += &export(index, &name.to_string_lossy(), "Files", *arity);
    }
    for (index, (name, arity, _)) in openmp::FUNCTIONS.iter().enumerate() {
        code += &export(index, &name.to_string_lossy(), "OpenMp", *arity);
    }
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("exports.rs"), code).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed=build.rs");
}
