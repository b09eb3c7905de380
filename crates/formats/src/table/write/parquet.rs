//! Rows as Parquet, one bounded row group at a time.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::sheet::{Sheet, Value};
use crate::table::columns::{Column, Kind};

const GROUP_ROWS: usize = 1 << 17;
const GROUP_TEXT_BYTES: usize = 1 << 25;

/// One column of the row group that is being filled.
#[derive(Default)]
struct Chunk {
    /// 1 for each row with a value, and 0 for the others.
    levels: Vec<i16>,
    wholes: Vec<i64>,
    reals: Vec<f64>,
    text: Vec<u8>,
    text_ends: Vec<usize>,
}

pub(super) struct ParquetSheet<W: Write + Send> {
    writer: SerializedFileWriter<W>,
    chunks: Vec<(Kind, Chunk)>,
    rows: usize,
    text_bytes: usize,
}

/// Keeps the kind of a system's error, such as a full disk.
fn plain(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(inner) => {
            inner.downcast::<io::Error>().map_or_else(io::Error::other, |error| *error)
        }
        other => io::Error::other(other),
    }
}

fn schema(columns: &[Column]) -> Result<Type, ParquetError> {
    let fields = columns.iter().map(|&Column(name, kind)| {
        let (physical, logical) = match kind {
            Kind::Whole => (Physical::INT64, None),
            Kind::Real => (Physical::DOUBLE, None),
            Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    });
    Type::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>()?).build()
}

impl<W: Write + Send> ParquetSheet<W> {
    pub fn new(out: W, columns: &[Column]) -> io::Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk);
        // Times hardly ever repeat.
        for column in columns.iter().filter(|column| column.1 == Kind::Real) {
            properties = properties.set_column_dictionary_enabled(column.0.into(), false);
        }
        let schema = Arc::new(schema(columns).map_err(plain)?);
        let writer =
            SerializedFileWriter::new(out, schema, Arc::new(properties.build())).map_err(plain)?;
        let chunks = columns.iter().map(|column| (column.1, Chunk::default())).collect();
        Ok(Self { writer, chunks, rows: 0, text_bytes: 0 })
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.writer.next_row_group()?;
        for (kind, chunk) in &mut self.chunks {
            let Some(mut column) = group.next_column()? else { break };
            let Chunk { levels, wholes, reals, text, text_ends } = std::mem::take(chunk);
            let levels = Some(&levels[..]);
            match kind {
                Kind::Whole => column.typed::<Int64Type>().write_batch(&wholes, levels, None),
                Kind::Real => column.typed::<DoubleType>().write_batch(&reals, levels, None),
                Kind::Text => {
                    let (text, mut start) = (Bytes::from(text), 0);
                    let cut = |&end| text.slice(std::mem::replace(&mut start, end)..end).into();
                    let texts: Vec<ByteArray> = text_ends.iter().map(cut).collect();
                    column.typed::<ByteArrayType>().write_batch(&texts, levels, None)
                }
            }?;
            column.close()?;
        }
        (self.rows, self.text_bytes) = (0, 0);
        group.close().map(drop)
    }
}

impl<W: Write + Send> Sheet for ParquetSheet<W> {
    fn row(&mut self, values: &[Value]) -> io::Result<()> {
        for ((_, chunk), value) in self.chunks.iter_mut().zip(values) {
            chunk.levels.push(i16::from(!matches!(value, Value::Null)));
            match *value {
                Value::Null => {}
                Value::Whole(number) => chunk.wholes.push(number),
                Value::Real(number) => chunk.reals.push(number),
                Value::Ns(ns) => chunk.reals.push(ns as f64 / 1e9),
                Value::Text(text) => {
                    chunk.text.extend(text.as_bytes());
                    chunk.text_ends.push(chunk.text.len());
                    self.text_bytes += text.len();
                }
            }
        }
        self.rows += 1;
        if self.rows >= GROUP_ROWS || self.text_bytes >= GROUP_TEXT_BYTES {
            self.write_group().map_err(plain)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.write_group().map_err(plain)?;
        }
        self.writer.finish().map_err(plain)?;
        self.writer.inner_mut().flush()
    }
}
