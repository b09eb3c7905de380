//! A Parquet file as rows of text, so that one reader gives both forms their meaning.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use tempfile::SpooledData;

use super::rows::{Row, Rows};
use crate::Error;
use crate::input::Input;

const MAX_MEMORY_BYTES: usize = 16 << 20;
/// Cells are decoded so many at a time, over all columns.
const BATCH_CELLS: usize = 1 << 15;

pub(super) struct ParquetRows {
    name: String,
    file: Box<dyn FileReader>,
    /// The columns that hold one plain value in each row.
    columns: Vec<usize>,
    readers: Vec<ColumnReader>,
    next_group: usize,
    batch: VecDeque<Row>,
    rows: u64,
}

/// The `parquet` crate panics on some damaged files.
fn shielded<T>(name: &str, work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, Error> {
    let why = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => format!("{name} is cut or damaged: {error}"),
        Err(_) => format!("{name} is damaged"),
    };
    Err(Error::new(why, "copy it again from where it was written"))
}

impl ParquetRows {
    /// Also gives the names of the columns.
    pub fn of(mut input: Input) -> Result<(Self, Row), Error> {
        let name = input.name.clone();
        if let Some(path) = input.path.as_ref().filter(|it| it.is_file() && !input.is_compressed) {
            return Self::open(&name, File::open(path).map_err(|it| Error::unreadable(path, &it))?);
        }
        // Parquet is read from its end.
        let mut copy = tempfile::spooled_tempfile(MAX_MEMORY_BYTES);
        io::copy(&mut input, &mut copy).map_err(|error| Error::within(error, Error::no_scratch))?;
        match copy.into_inner() {
            SpooledData::InMemory(bytes) => Self::open(&name, Bytes::from(bytes.into_inner())),
            SpooledData::OnDisk(file) => Self::open(&name, file),
        }
    }

    fn open(name: &str, bytes: impl ChunkReader + 'static) -> Result<(Self, Row), Error> {
        let file = Box::new(shielded(name, || SerializedFileReader::new(bytes))?);
        let mut chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
        let is_known = |it| matches!(it, Compression::UNCOMPRESSED | Compression::SNAPPY);
        if let Some(chunk) = chunks.find(|chunk| !is_known(chunk.compression())) {
            let codec = chunk.compression().to_string();
            let codec = codec.split('(').next().unwrap_or_default();
            let what = format!("{name} is compressed with {codec}, and only Snappy is read");
            return Err(Error::new(what, "write it with compression=\"snappy\", or as CSV"));
        }
        let (mut header, mut columns) = (Row::default(), Vec::new());
        let all = file.metadata().file_metadata().schema_descr().columns();
        for (at, column) in all.iter().enumerate() {
            if column.max_rep_level() == 0 && column.path().parts().len() == 1 {
                header.push(column.name());
                columns.push(at);
            }
        }
        let (readers, batch) = Default::default();
        Ok((
            Self { name: name.into(), file, columns, readers, next_group: 0, batch, rows: 0 },
            header,
        ))
    }

    fn fill(&mut self) -> Result<(), ParquetError> {
        let schema = self.file.metadata().file_metadata().schema_descr_ptr();
        let wanted = BATCH_CELLS.div_ceil(self.columns.len().max(1));
        loop {
            for (place, (reader, &at)) in self.readers.iter_mut().zip(&self.columns).enumerate() {
                let cells = cells(reader, &schema.column(at), wanted)?;
                if place == 0 {
                    self.batch.resize(cells.len(), Row::default());
                } else if cells.len() != self.batch.len() {
                    return Err(ParquetError::General("its columns differ in length".into()));
                }
                self.batch.iter_mut().zip(&cells).for_each(|(row, cell)| row.push(cell));
            }
            if !self.batch.is_empty() || self.next_group == self.file.num_row_groups() {
                return Ok(());
            }
            let group = self.file.get_row_group(self.next_group)?;
            let readers = self.columns.iter().map(|&at| group.get_column_reader(at));
            self.readers = readers.collect::<Result<_, _>>()?;
            self.next_group += 1;
        }
    }
}

impl Rows for ParquetRows {
    fn next(&mut self, row: &mut Row) -> Result<bool, Error> {
        if self.batch.is_empty() {
            shielded(&self.name.clone(), || self.fill())?;
        }
        let Some(next) = self.batch.pop_front() else { return Ok(false) };
        self.rows += 1;
        *row = next;
        row.line = self.rows;
        Ok(true)
    }
}

fn cells(
    reader: &mut ColumnReader,
    column: &ColumnDescriptor,
    wanted: usize,
) -> Result<Vec<String>, ParquetError> {
    let suffix = match column.logical_type_ref() {
        Some(LogicalType::Timestamp(it) | LogicalType::Time(it)) => match it.unit {
            TimeUnit::MILLIS => "ms".into(),
            TimeUnit::MICROS => "us".into(),
            TimeUnit::NANOS => "ns".into(),
        },
        _ if column.type_scale() > 0 => format!("e-{}", column.type_scale()),
        _ => String::new(),
    };
    let is_decimal = column.type_precision() > 0;
    let bytes = |bytes: &[u8]| match bytes.first() {
        Some(&first) if is_decimal && bytes.len() <= 16 => {
            let sign = if first < 0x80 { 0 } else { -1 };
            let number = bytes.iter().fold(sign, |all: i128, &byte| all << 8 | i128::from(byte));
            format!("{number}{suffix}")
        }
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    use ColumnReader::*;
    let plan = (column.max_def_level(), wanted);
    match reader {
        BoolColumnReader(it) => texts(it, plan, bool::to_string),
        Int32ColumnReader(it) => texts(it, plan, |number| format!("{number}{suffix}")),
        Int64ColumnReader(it) => texts(it, plan, |number| format!("{number}{suffix}")),
        Int96ColumnReader(it) => texts(it, plan, |time| format!("{}ns", time.to_nanos())),
        FloatColumnReader(it) => texts(it, plan, |number| format!("{number:?}")),
        DoubleColumnReader(it) => texts(it, plan, |number| format!("{number:?}")),
        ByteArrayColumnReader(it) => texts(it, plan, |text| bytes(text.data())),
        FixedLenByteArrayColumnReader(it) => texts(it, plan, |text| bytes(text.data())),
    }
}

/// A null gives an empty cell.
fn texts<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    (present_level, wanted): (i16, usize),
    text: impl Fn(&T::T) -> String,
) -> Result<Vec<String>, ParquetError> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    reader.read_records(wanted, Some(&mut levels), None, &mut values)?;
    let mut texts = values.iter().map(text);
    if present_level == 0 {
        return Ok(texts.collect());
    }
    let cell = |&level| if level == present_level { texts.next() } else { None };
    Ok(levels.iter().map(cell).map(Option::unwrap_or_default).collect())
}
