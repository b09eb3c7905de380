//! Tables, as CSV and Parquet: those of a user's own timers, and those that Rankle writes.

mod columns;
mod context;
mod effects;
mod guard;
mod read;
mod write;

pub(crate) use read::{is_surely_table, is_table, is_usable, read, read_files};
pub use write::Table;
pub(crate) use write::{write_csv, write_parquet};
