//! An events file: a short header, then frames of any number of ranks, with an index.
//!
//! Index frames are written along the way, each pointing to the one before, so that the writer's
//! memory does not grow. A finished file ends with the offset of the last. Any other is scanned.

use std::io::{self, Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};

use super::VERSION;
use super::frame::{self, BlockName, Effort, Frame, Framer, u32_at, u64_at};

const FILE_MAGIC: [u8; 8] = *b"RANKLE\r\n";
const FILE_HEADER_BYTES: u64 = 12;
const TRAILER_MAGIC: [u8; 8] = *b"RKLINDEX";
const INDEX_STREAM: u32 = u32::MAX;
const BLOCKS_PER_INDEX: usize = 1024;

/// Where a block's frame lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockEntry {
    /// Which block it is.
    pub name: BlockName,
    /// The frame's position in the file.
    pub offset: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Index {
    previous: Option<u64>,
    /// Rank, stream, sequence, first ticks and offset.
    blocks: Vec<(u32, u32, u32, u64, u64)>,
}

/// Appends blocks to an events file.
pub struct EventsWriter<W> {
    output: W,
    framer: Framer,
    written_bytes: u64,
    index: Index,
}

impl<W: Write> EventsWriter<W> {
    /// Starts a file.
    pub fn new(mut output: W) -> io::Result<Self> {
        output.write_all(&[&FILE_MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        let framer = Framer::new()?;
        Ok(Self { output, framer, written_bytes: FILE_HEADER_BYTES, index: Index::default() })
    }

    /// Compresses and writes one block.
    pub fn write_block(
        &mut self,
        name: BlockName,
        payload: &[u8],
        effort: Effort,
    ) -> io::Result<()> {
        self.framer.set_effort(effort)?;
        let offset = self.write_frame(name, payload)?;
        self.list(name, offset)
    }

    /// Adds a frame from another file.
    pub(crate) fn copy_frame(&mut self, name: BlockName, frame: &[u8]) -> io::Result<()> {
        let offset = self.written_bytes;
        self.output.write_all(frame)?;
        self.written_bytes += frame.len() as u64;
        self.list(name, offset)
    }

    /// The file's size so far.
    pub fn written_bytes(&self) -> u64 {
        self.written_bytes
    }

    fn list(&mut self, name: BlockName, offset: u64) -> io::Result<()> {
        self.index.blocks.push((name.rank, name.stream, name.sequence, name.first_ticks, offset));
        if self.index.blocks.len() == BLOCKS_PER_INDEX {
            self.write_index()?;
        }
        Ok(())
    }

    /// Writes the rest of the index and the trailer.
    pub fn finish(mut self) -> io::Result<W> {
        let offset = self.write_index()?;
        self.output.write_all([offset.to_le_bytes(), TRAILER_MAGIC].as_flattened())?;
        Ok(self.output)
    }

    fn write_frame(&mut self, name: BlockName, payload: &[u8]) -> io::Result<u64> {
        let offset = self.written_bytes;
        let frame = self.framer.frame(name, payload)?;
        self.output.write_all(frame)?;
        self.written_bytes += frame.len() as u64;
        Ok(offset)
    }

    fn write_index(&mut self) -> io::Result<u64> {
        let name = BlockName { stream: INDEX_STREAM, ..BlockName::default() };
        let offset = self.write_frame(name, &serde_json::to_vec(&self.index)?)?;
        self.index.previous = Some(offset);
        self.index.blocks.clear();
        Ok(offset)
    }
}

/// The blocks of one events file.
#[derive(Debug, Default)]
pub struct Contents {
    /// The format version in the header, if that is intact.
    pub version: Option<u32>,
    /// The blocks that it lists, or that a scan found intact.
    pub blocks: Vec<BlockEntry>,
    /// Whether it was finished, and its index is intact.
    pub is_indexed: bool,
    /// Where a scan first met bytes that are no frame.
    pub damaged_at: Option<u64>,
}

/// The name and payload of the frame at `offset`, if it is intact.
pub fn read_block(input: &mut (impl Read + Seek), offset: u64) -> Option<(BlockName, Vec<u8>)> {
    let bytes = read_frame_bytes(input, offset)?;
    let frame = Frame::parse(&bytes)?;
    Some((frame.name, frame.payload()?))
}

/// A block's frame within the bytes of its file, if it is intact.
pub(crate) fn frame_of(file: &[u8], entry: BlockEntry) -> Option<&[u8]> {
    let rest = file.get(entry.offset as usize..)?;
    Frame::parse(rest).filter(|frame| frame.name == entry.name)?;
    rest.get(..frame::frame_bytes(rest)?)
}

fn read_frame_bytes(input: &mut (impl Read + Seek), offset: u64) -> Option<Vec<u8>> {
    let mut bytes = read_up_to(input, offset, frame::HEADER_BYTES).ok()?;
    let body_bytes = frame::frame_bytes(&bytes)? - frame::HEADER_BYTES;
    bytes.reserve(body_bytes.min(1 << 20));
    input.take(body_bytes as u64).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn read_up_to(input: &mut (impl Read + Seek), offset: u64, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size);
    input.seek(SeekFrom::Start(offset))?;
    input.take(size as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Lists a file's blocks: from its index, or else by a scan.
pub fn list_blocks(input: &mut (impl Read + Seek)) -> io::Result<Contents> {
    let size_bytes = input.seek(SeekFrom::End(0))?;
    let header = read_up_to(input, 0, FILE_HEADER_BYTES as usize)?;
    let version = u32_at(&header, 8).filter(|_| header.starts_with(&FILE_MAGIC));
    let mut contents = Contents { version, ..Contents::default() };
    match read_index(input, size_bytes) {
        Some(blocks) => (contents.blocks, contents.is_indexed) = (blocks, true),
        None => scan(input, size_bytes, &mut contents)?,
    }
    Ok(contents)
}

fn read_index(input: &mut (impl Read + Seek), size_bytes: u64) -> Option<Vec<BlockEntry>> {
    let trailer = read_up_to(input, size_bytes.checked_sub(16)?, 16).ok()?;
    let mut next = Some(u64_at(&trailer, 0).filter(|_| trailer.ends_with(&TRAILER_MAGIC))?);
    let mut blocks = Vec::new();
    let mut before = size_bytes;
    while let Some(offset) = next {
        let (name, payload) = read_block(input, offset).filter(|_| offset < before)?;
        let index: Index = serde_json::from_slice(&payload).ok()?;
        let is_newest = before == size_bytes;
        let end = input.stream_position().ok()?;
        if name.stream != INDEX_STREAM || (is_newest && end + 16 != size_bytes) {
            return None;
        }
        blocks.extend(index.blocks.iter().map(|&(rank, stream, sequence, first_ticks, offset)| {
            BlockEntry { name: BlockName { rank, stream, sequence, first_ticks }, offset }
        }));
        (before, next) = (offset, index.previous);
    }
    Some(blocks)
}

fn scan(input: &mut (impl Read + Seek), size_bytes: u64, found: &mut Contents) -> io::Result<()> {
    const SEARCH_BYTES: usize = 64 << 10;
    let mut offset = FILE_HEADER_BYTES;
    while offset < size_bytes {
        let bytes = read_frame_bytes(input, offset).unwrap_or_default();
        if let Some(Frame { name, .. }) = Frame::parse(&bytes) {
            if name.stream != INDEX_STREAM {
                found.blocks.push(BlockEntry { name, offset });
            }
            offset += bytes.len() as u64;
            continue;
        }
        found.damaged_at.get_or_insert(offset);
        let ahead = read_up_to(input, offset + 1, SEARCH_BYTES)?;
        let magic_at = ahead.windows(4).position(|window| window == frame::MAGIC);
        offset += 1 + magic_at.unwrap_or(SEARCH_BYTES - 3) as u64;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file_of(blocks: u32) -> Vec<u8> {
        let mut writer = EventsWriter::new(Vec::new()).unwrap();
        for sequence in 0..blocks {
            let name = BlockName { sequence, ..BlockName::default() };
            writer.write_block(name, &sequence.to_le_bytes(), Effort::Usual).unwrap();
        }
        writer.finish().unwrap()
    }

    fn sequences(bytes: &[u8]) -> Vec<u32> {
        let contents = list_blocks(&mut io::Cursor::new(bytes)).unwrap();
        let mut found: Vec<_> = contents.blocks.iter().map(|block| block.name.sequence).collect();
        found.sort_unstable();
        found
    }

    #[test]
    fn the_chain_of_indexes_lists_what_a_scan_finds() {
        let bytes = file_of(2500);
        let indexed = read_index(&mut io::Cursor::new(&bytes), bytes.len() as u64).unwrap();
        assert_eq!(indexed.len(), 2500);
        assert_eq!(sequences(&bytes), (0..2500).collect::<Vec<_>>());
        assert_eq!(sequences(&bytes[..bytes.len() - 1]), sequences(&bytes));
    }

    #[test]
    fn a_scan_goes_on_after_damage() {
        let mut bytes = file_of(3);
        bytes.pop();
        let second = list_blocks(&mut io::Cursor::new(&bytes)).unwrap().blocks[1].offset;
        bytes[second as usize + 13] ^= 0x10;
        assert_eq!(sequences(&bytes), [0, 2]);
        assert_eq!(list_blocks(&mut io::Cursor::new(&bytes)).unwrap().damaged_at, Some(second));
    }
}
