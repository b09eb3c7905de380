//! Scales a run that was recorded in full.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};

use super::samples::sample_times;
use super::{Finished, Keeping, Scaler};
use crate::OpenError;
use crate::folder::RunFolder;
use crate::format::definitions::Definition;
use crate::format::events::{BlockEntry, EventsWriter};
use crate::format::frame::BlockName;
use crate::format::{DEFINITIONS_STREAM, DIGEST};
use crate::load::Found;
use crate::trace::{Block, Storage};

/// Why there is no scaled copy.
#[derive(Debug, thiserror::Error)]
pub enum ScaleError {
    /// The run cannot be opened.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// Its sums would hide what is missing.
    #[error("the recording of rank {0} is damaged")]
    Damaged(u32),
    /// It has sums already.
    #[error("the run was scaled or paused when it was recorded")]
    IsScaled,
    /// The copy cannot be written.
    #[error("{0}")]
    Unwritable(#[from] io::Error),
}

/// Writes a scaled copy of a run into an empty folder. `progress` hears the part done.
pub fn scale_run(
    run: &RunFolder,
    copy: &RunFolder,
    progress: &dyn Fn(f64),
) -> Result<(), ScaleError> {
    let found = Found::in_folder(run, |_| {})?;
    let mut writer = EventsWriter::new(BufWriter::new(File::create_new(copy.bundle_path(0))?))?;
    let ranks = found.blocks.len();
    for (done, (rank, mut blocks)) in found.blocks.into_iter().enumerate() {
        progress(done as f64 / ranks as f64);
        blocks.sort_by_key(|(_, entry)| (entry.name.stream, entry.name.sequence));
        blocks.dedup_by_key(|(_, entry)| entry.name);
        if blocks.iter().any(|(_, entry)| entry.name.stream & DIGEST != 0)
            || found.recent.contains_key(&rank)
        {
            return Err(ScaleError::IsScaled);
        }
        scale_rank(rank, &blocks, &mut writer)?;
        if found.slots.contains_key(&rank) {
            fs::copy(run.live_path(rank), copy.live_path(rank))?;
        }
    }
    writer.finish()?.flush()?;
    run.copy_notes_to(copy)?;
    Ok(copy.claim("scaled").map(drop)?)
}

fn scale_rank(
    rank: u32,
    blocks: &[(Storage, BlockEntry)],
    writer: &mut EventsWriter<impl Write>,
) -> Result<(), ScaleError> {
    let read = |(storage, entry): &(Storage, BlockEntry)| {
        Block::Stored(storage.clone(), *entry).payload().ok_or(ScaleError::Damaged(rank))
    };
    let streams = Vec::from_iter(blocks.chunk_by(|a, b| a.1.name.stream == b.1.name.stream));
    if streams
        .iter()
        .any(|it| it.last().is_some_and(|last| last.1.name.sequence as usize != it.len() - 1))
    {
        return Err(ScaleError::Damaged(rank));
    }
    let mut write = |it: Finished| {
        writer.write_block(BlockName { rank, ..it.name }, &it.payload, it.final_effort())
    };
    let mut scaler = Scaler::default();
    scaler.keeping = Keeping::Scaled;
    let mut definitions = Vec::new();
    for block in blocks.iter().filter(|it| it.1.name.stream == DEFINITIONS_STREAM) {
        let payload = read(block)?;
        Definition::parse_block(&payload).flatten().for_each(|it| scaler.define(&it));
        definitions.push(Finished { name: block.1.name, payload });
    }

    // The samples first, for the calls to place, and those before the readings at their edges.
    let (readings, others): (Vec<_>, Vec<_>) =
        blocks.iter().partition(|it| scaler.has_readings(it.1.name.stream));
    for block in &readings {
        sample_times(read(block)?)
            .for_each(|ticks| _ = scaler.draw_sample(block.1.name.stream, ticks));
    }
    scaler.set_sampled_until(u64::MAX);
    let share = Some(scaler.sampled_share()).filter(|&share| share < 1.0);
    if let Some((last, share)) = definitions.last_mut().zip(share) {
        last.payload.splice(0..0, Definition::SamplesThinned { share }.to_line());
    }
    definitions.into_iter().try_for_each(&mut write)?;
    for block in
        others.into_iter().chain(readings).filter(|it| it.1.name.stream != DEFINITIONS_STREAM)
    {
        let (name, payload) = (block.1.name, read(block)?);
        match scaler.takes(name.stream) {
            true => _ = scaler.add(name.stream, name.sequence, payload, 0),
            false => write(Finished { name, payload })?,
        }
        scaler.take_finished().into_iter().try_for_each(&mut write)?;
    }
    Ok(scaler.finish().into_iter().try_for_each(write)?)
}
