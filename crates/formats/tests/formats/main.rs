//! Tests of the readers and writers, a module for each topic.

mod any_format;
mod chrome;
mod corpus;
mod otf2;
mod paje;
mod paraver;
mod round_trips;
mod support;
mod table;
mod table_export;
mod timers;
