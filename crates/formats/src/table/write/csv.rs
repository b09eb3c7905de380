//! Rows as CSV.

use std::fmt::Write as _;
use std::io::{self, Write};

use super::sheet::{Sheet, Value};
use crate::table::columns::Column;
use crate::table::guard::guarded;

pub(super) struct CsvSheet<W: Write> {
    writer: csv::Writer<W>,
    number: String,
}

impl<W: Write> CsvSheet<W> {
    pub fn new(out: W, columns: &[Column]) -> io::Result<Self> {
        let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out);
        writer.write_record(columns.iter().map(|column| column.0)).map_err(plain)?;
        Ok(Self { writer, number: String::new() })
    }
}

/// Keeps the kind of a system's error, such as a full disk.
fn plain(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl<W: Write> Sheet for CsvSheet<W> {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        for value in values {
            let number = &mut self.number;
            number.clear();
            // Writing to a string cannot fail.
            let _ = match *value {
                Value::Null => Ok(()),
                Value::Whole(it) => write!(number, "{it}"),
                Value::Real(it) => write!(number, "{it:?}"),
                Value::Ns(ns) => write!(number, "{}.{:09}", ns / 1_000_000_000, ns % 1_000_000_000),
                Value::Text(text) => {
                    self.writer.write_field(guarded(text).as_bytes()).map_err(plain)?;
                    continue;
                }
            };
            self.writer.write_field(number.as_bytes()).map_err(plain)?;
        }
        self.writer.write_record(None::<&[u8]>).map_err(plain)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
