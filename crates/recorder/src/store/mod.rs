//! This process's files in the run folder. The first failed write stops the recording.

mod file;
mod live_file;
mod scaling;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};
use std::{fs, io};

use rankle_trace::folder::RunFolder;
use rankle_trace::format::calls::Decoder;
use rankle_trace::format::definitions::{Definition, Progress};
use rankle_trace::format::events::EventsWriter;
use rankle_trace::format::frame::{BlockName, Effort};
use rankle_trace::format::live::{POLL_SITES, SLOT_BYTES, Slot, SlotImage};
use rankle_trace::format::{BLOCK_BYTES, DEFINITIONS_STREAM};
use rankle_trace::scaled::Keeping;

use crate::cancel::Uncancellable;
use crate::clock::Clock;
use crate::trouble::{self, lock};
use crate::{host, recording};
use file::LimitedFile;
use live_file::LiveFile;
use scaling::Scaling;

const DEFINITIONS: usize = DEFINITIONS_STREAM as usize;

pub struct Store {
    /// `None` once the recording has ended or stopped.
    files: Mutex<Option<Files>>,
    folder: RunFolder,
    pub tail_is_copied: bool,
}

struct Files {
    rank: u32,
    clock: Clock,
    scaling: Scaling,
    events: EventsWriter<LimitedFile>,
    live: LiveFile,
    live_path: PathBuf,
    /// Each stream's slot, and the number of the block in it.
    streams: Vec<(&'static Slot, u32)>,
    /// The streams whose blocks hold no calls.
    without_calls: Vec<usize>,
    block: Vec<u8>,
}

/// The first job's folder, or the next free one where a command runs several jobs.
fn claim(run: &RunFolder, job: &str, rank: u32) -> io::Result<(RunFolder, LimitedFile)> {
    for number in 1.. {
        let folder = run.job(number);
        if number > 1 {
            fs::create_dir_all(folder.path())?;
        }
        if folder.claim(job)? {
            match LimitedFile::create(&folder.events_path(rank)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => return Ok((folder, file?)),
            }
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}

pub fn warn_of(folder: &RunFolder, error: &io::Error) {
    let remedy = match error.kind() {
        io::ErrorKind::NotFound => "choose a folder that all hosts share, with -o",
        _ => "make room, or choose another folder with -o",
    };
    trouble::warn_once(&format!(
        "recording stopped, because {} cannot write to {}: {error}. The job goes on. Next time, {remedy}.",
        host::name(),
        folder.path().display(),
    ));
}

impl Store {
    pub fn create(
        run: &RunFolder,
        job: &str,
        (rank, ranks): (u32, u32),
        clock: Clock,
    ) -> io::Result<Self> {
        file::check_size_limit(SLOT_BYTES as u64)?;
        let (folder, file) = claim(run, job, rank)?;
        let live_path = folder.live_path(rank);
        let (events, live) = (EventsWriter::new(file)?, LiveFile::create(&live_path)?);
        let tail_is_copied = live.is_copied();
        let (streams, without_calls, block) = (Vec::new(), vec![DEFINITIONS], Vec::new());
        let scaling = Scaling::new(folder.clone(), rank, ranks);
        let mut files =
            Files { rank, clock, scaling, events, live, live_path, streams, without_calls, block };
        files.add_stream()?;
        Ok(Self { files: Mutex::new(Some(files)), folder, tail_is_copied })
    }

    fn with_files<T>(&self, work: impl FnOnce(&mut Files) -> io::Result<T>) -> Option<T> {
        let _uncancellable = Uncancellable::begin();
        let mut files = lock(&self.files);
        let result = work(files.as_mut()?);
        result.map_err(|error| self.fail(files, &error)).ok()
    }

    fn fail(&self, mut files: MutexGuard<Option<Files>>, error: &io::Error) {
        recording::turn_off();
        let errno = error.raw_os_error().unwrap_or(0);
        files.take().into_iter().for_each(|files| files.abandon(errno));
        warn_of(&self.folder, error);
    }

    /// A stream for one more thread: its number and its slot.
    pub fn add_stream(&self) -> Option<(usize, &'static Slot)> {
        self.with_files(Files::add_stream)
    }

    /// The same for a thread's readings.
    pub fn add_stream_of_readings(&self) -> Option<(usize, &'static Slot)> {
        self.with_files(|files| files.add_stream().inspect(|it| files.without_calls.push(it.0)))
    }

    pub fn define(&self, definition: &Definition) {
        self.with_files(|files| files.define(definition));
    }

    /// Moves the block in a stream's slot to the events file, with `overflow` at its end.
    pub fn seal(&self, stream: usize, overflow: &[u8], effort: Effort) {
        let notice = self.with_files(|files| {
            // Definitions precede their use, so that a file that is cut short still has them.
            files.seal(DEFINITIONS, &[])?;
            files.seal_with(effort, stream, overflow)?;
            let written_bytes = files.events.written_bytes();
            if files.scaling.is_far_over_budget(written_bytes) {
                let text = "recording stopped, because even the sums and definitions outgrew the size budget; --max-size sets it";
                files.define(&Definition::Warning { text: text.into() })?;
                trouble::warn_once(&format!("{text}. The job goes on."));
                return Err(io::Error::from_raw_os_error(libc::EDQUOT));
            }
            let Some(text) = files.scaling.mind_budget(written_bytes) else { return Ok(false) };
            files.define(&Definition::Warning { text: format!("{text}; --max-size sets it") })?;
            Ok(self.folder.note_over_budget())
        });
        if notice == Some(true) {
            trouble::tell(
                "the recording nears its size budget, so from now on it keeps only some iterations \
                 in full, and sums of the others. The job goes on.",
            );
        }
    }

    pub fn is_scaled(&self) -> bool {
        self.with_files(|files| Ok(files.scaling.scaler.keeping > Keeping::All)) == Some(true)
    }

    /// Tells of a sample for a stream of readings, and says whether its stack is wanted.
    pub fn draw_sample(&self, stream: usize, ticks: u64) -> bool {
        let is_drawn = self.with_files(|files| {
            let scaler = &mut files.scaling.scaler;
            let (before, is_drawn) =
                (scaler.sampled_share(), scaler.draw_sample(stream as u32, ticks));
            let share = scaler.sampled_share();
            if share < before {
                files.define(&Definition::SamplesThinned { share })?;
            }
            Ok(is_drawn)
        });
        is_drawn == Some(true)
    }

    /// All samples up to this time have been told.
    pub fn set_sampled_until(&self, ticks: u64) {
        lock(&self.files)
            .iter_mut()
            .for_each(|files| files.scaling.scaler.set_sampled_until(ticks));
    }

    /// Gives a sign of life, and brings the live file up to date. False once the store is closed.
    pub fn tick(&self, now: Progress) -> bool {
        self.with_files(|files| files.tick(now)).is_some()
    }

    /// The same at the process's end, which a signal may have brought about with the lock held.
    pub fn last_tick(&self, now: Progress) {
        let _uncancellable = Uncancellable::begin();

        for _ in 0..100 {
            if let Ok(mut files) = self.files.try_lock() {
                let _ = files.as_mut().map(|files| files.tick(now));
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }

    /// Ends the recording early, and notes why.
    pub fn stop(&self, errno: i32) {
        lock(&self.files).take().into_iter().for_each(|files| files.abandon(errno));
    }

    /// Ends the recording. No thread may be in an MPI call.
    pub fn finish(&self, finalize_ticks: u64) {
        let Some(mut files) = lock(&self.files).take() else { return };
        if let Err(error) = files.seal_all(finalize_ticks) {
            files.abandon(error.raw_os_error().unwrap_or(0));
            return warn_of(&self.folder, &error);
        }
        match files.events.finish() {
            // A new run may have replaced this one meanwhile.
            Ok(_) if files.live.is_at(&files.live_path) => {
                files.scaling.remove_recent();
                let _ = fs::remove_file(files.live_path);
            }
            Ok(_) => {}
            Err(error) => warn_of(&self.folder, &error),
        }
    }
}

impl Files {
    fn add_stream(&mut self) -> io::Result<(usize, &'static Slot)> {
        let slot = self.live.add_slot()?;
        slot.start_block(0);
        self.streams.push((slot, 0));
        Ok((self.streams.len() - 1, slot))
    }

    fn define(&mut self, definition: &Definition) -> io::Result<()> {
        self.scaling.scaler.define(definition);
        let (slot, line) = (self.streams[DEFINITIONS].0, definition.to_line());
        if !slot.append(&line) {
            return self.seal(DEFINITIONS, &line);
        }
        // An events file says whose it is even without its live file.
        let ends_opening = matches!(definition, Definition::Started { .. });
        if ends_opening || slot.filled_bytes() >= BLOCK_BYTES {
            self.seal(DEFINITIONS, &[])
        } else {
            Ok(())
        }
    }

    fn seal(&mut self, stream: usize, overflow: &[u8]) -> io::Result<()> {
        self.seal_with(Effort::Usual, stream, overflow)
    }

    fn seal_with(&mut self, effort: Effort, stream: usize, overflow: &[u8]) -> io::Result<()> {
        let slot = self.streams[stream].0;
        self.block.clear();
        slot.copy_block(0, slot.filled_bytes(), &mut self.block);
        self.block.extend(overflow);
        self.write_block(effort, stream)
    }

    fn write_block(&mut self, effort: Effort, stream: usize) -> io::Result<()> {
        let (slot, sequence) = self.streams[stream];
        if self.block.is_empty() {
            return Ok(());
        }
        let has_calls = !self.without_calls.contains(&stream);
        let first_ticks = if has_calls { Decoder::first_ticks(&self.block) } else { 0 };
        let name = BlockName { rank: self.rank, stream: stream as u32, sequence, first_ticks };
        self.scaling.store(&mut self.events, (name, &self.block), effort, self.clock.ticks())?;
        self.streams[stream].1 = sequence + 1;
        slot.start_block(sequence + 1);
        self.live.restart(stream);
        Ok(())
    }

    fn seal_all(&mut self, finalize_ticks: u64) -> io::Result<()> {
        self.seal(DEFINITIONS, &[])?;
        self.scaling.scaler.end_pauses_at(finalize_ticks);
        for stream in DEFINITIONS + 1..self.streams.len() {
            // Its thread may still be adding a file call or a mark, so each part is read once,
            // and the runs after the block that they move to.
            let slot = self.streams[stream].0;
            self.seal(stream, &[])?;
            self.block = SlotImage::parse(&slot.copy_header().0).block_of_runs();
            (0..POLL_SITES).for_each(|index| slot.clear_polls(index));
            self.write_block(Effort::Usual, stream)?;
        }
        self.scaling.finish(&mut self.events)?;
        let blocks = self.streams[DEFINITIONS + 1..].iter().map(|stream| stream.1).collect();
        self.seal(DEFINITIONS, &Definition::Finished { finalize_ticks, blocks }.to_line())
    }

    fn tick(&mut self, now: Progress) -> io::Result<()> {
        self.streams[DEFINITIONS].0.set_progress(now);
        self.copy_out()
    }

    fn copy_out(&mut self) -> io::Result<()> {
        self.streams
            .iter()
            .enumerate()
            .try_for_each(|(index, stream)| self.live.copy(index, stream.0))
    }

    /// The live file has its room already, so this works on most full disks.
    fn abandon(mut self, errno: i32) {
        self.streams[DEFINITIONS].0.set_stopped(errno);
        let _ = self.copy_out();
    }
}
