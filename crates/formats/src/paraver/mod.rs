//! Paraver: a `.prv` file of records, with its labels in a `.pcf` and its row names in a `.row`.

mod events;
mod extrae;
mod header;
mod labels_file;
mod meanings;
mod numbers;
mod objects;
mod read;
mod side_files;
mod write;
mod write_labels;

pub(crate) use read::read;
pub(crate) use side_files::main_file_of;
pub(crate) use write::write;

use crate::input::Input;

pub(crate) fn is_it(input: &Input) -> bool {
    input.head_lines().take(20).any(header::is_header)
}
