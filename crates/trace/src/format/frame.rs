//! A frame: one compressed payload behind a header, under one checksum.

use std::io;

use twox_hash::XxHash3_64;

/// Starts every frame, so that a reader finds its way back after damage.
pub const MAGIC: [u8; 4] = *b"\x89RKF";
/// The size of a frame's header.
pub const HEADER_BYTES: usize = 40;
/// The most that a payload may hold, compressed or not.
pub const MAX_PAYLOAD_BYTES: usize = 256 << 20;

const CHECKED_FROM: usize = 12;

/// Says which block a frame holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockName {
    /// The process.
    pub rank: u32,
    /// The stream within the process.
    pub stream: u32,
    /// The block's number within the stream, from 0.
    pub sequence: u32,
    /// When its first call starts, by the process's clock.
    pub first_ticks: u64,
}

/// A frame that has passed its checksum.
pub struct Frame<'a> {
    /// Which block it holds.
    pub name: BlockName,
    payload_bytes: usize,
    compressed: &'a [u8],
}

pub(crate) fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(crate) fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// The whole size of the frame that starts with `header`, if that looks like one.
pub fn frame_bytes(header: &[u8]) -> Option<usize> {
    let compressed_bytes = u32_at(header, 12)? as usize;
    (header.starts_with(&MAGIC) && compressed_bytes <= MAX_PAYLOAD_BYTES)
        .then_some(HEADER_BYTES + compressed_bytes)
}

impl<'a> Frame<'a> {
    /// The frame at the start of `bytes`, if it is whole and undamaged.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let frame = bytes.get(..frame_bytes(bytes)?)?;
        let payload_bytes = u32_at(frame, 16)? as usize;
        let intact = u64_at(frame, 4)? == XxHash3_64::oneshot(&frame[CHECKED_FROM..]);
        let name = BlockName {
            rank: u32_at(frame, 20)?,
            stream: u32_at(frame, 24)?,
            sequence: u32_at(frame, 28)?,
            first_ticks: u64_at(frame, 32)?,
        };
        (intact && payload_bytes <= MAX_PAYLOAD_BYTES).then(|| Self {
            name,
            payload_bytes,
            compressed: &frame[HEADER_BYTES..],
        })
    }

    /// The payload, decompressed.
    pub fn payload(&self) -> Option<Vec<u8>> {
        thread_local! {
            static CONTEXT: std::cell::RefCell<zstd::zstd_safe::DCtx<'static>> = Default::default();
        }
        let mut payload = Vec::with_capacity(self.payload_bytes);
        CONTEXT.with_borrow_mut(|zstd| zstd.decompress(&mut payload, self.compressed)).ok()?;
        (payload.len() == self.payload_bytes).then_some(payload)
    }
}

/// How hard to compress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// For a small block that is kept for long.
    Most = 15,
    /// zstd's level 1.
    Usual = 1,
    /// Only the longest repeats are found, at about the speed of copying.
    Least = -64,
}

/// Makes frames, reusing its memory.
pub struct Framer {
    compressor: zstd::bulk::Compressor<'static>,
    frame: Vec<u8>,
}

impl Framer {
    /// A framer for the usual effort.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            compressor: zstd::bulk::Compressor::new(Effort::Usual as i32)?,
            frame: Vec::new(),
        })
    }

    /// Sets the effort for the next frames.
    pub fn set_effort(&mut self, effort: Effort) -> io::Result<()> {
        self.compressor.set_compression_level(effort as i32)
    }

    /// The frame that holds `payload`.
    pub fn frame(&mut self, name: BlockName, payload: &[u8]) -> io::Result<&[u8]> {
        let bound = zstd::zstd_safe::compress_bound(payload.len());
        if bound > MAX_PAYLOAD_BYTES {
            return Err(io::Error::other("a block is larger than the limit of 256 MiB"));
        }
        let frame = &mut self.frame;
        frame.clear();
        frame.reserve(HEADER_BYTES + bound);
        frame.resize(HEADER_BYTES, 0);
        let mut body = io::Cursor::new(&mut *frame);
        body.set_position(HEADER_BYTES as u64);
        let compressed_bytes = self.compressor.compress_to_buffer(payload, &mut body)?;

        let words =
            [compressed_bytes as u32, payload.len() as u32, name.rank, name.stream, name.sequence];
        frame[..4].copy_from_slice(&MAGIC);
        frame[12..32].copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
        frame[32..40].copy_from_slice(&name.first_ticks.to_le_bytes());
        let checksum = XxHash3_64::oneshot(&frame[CHECKED_FROM..]);
        frame[4..12].copy_from_slice(&checksum.to_le_bytes());
        Ok(frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flipped_bit_and_every_cut_is_noticed() {
        let name = BlockName { rank: 3, stream: 1, sequence: 7, first_ticks: 99 };
        let bytes = Framer::new().unwrap().frame(name, b"some calls").unwrap().to_vec();
        let frame = Frame::parse(&bytes).unwrap();
        assert_eq!((frame.name, frame.payload().unwrap()), (name, b"some calls".to_vec()));

        for bit in 0..bytes.len() * 8 {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(Frame::parse(&damaged).is_none(), "bit {bit}");
            assert!(Frame::parse(&bytes[..bit / 8]).is_none());
        }
    }
}
