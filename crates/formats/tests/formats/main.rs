//! Tests of the readers and writers, a module for each topic.

mod table;
mod table_export;
