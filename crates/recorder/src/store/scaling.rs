//! Passes finished blocks through the scaler, once the settings, a pause or the budget call for it.
//!
//! What the scaler holds would be lost with the process. So each such block is also appended to the
//! *recent* file, which is replaced now and then by the scaler's much smaller state.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::ffi::OsStrExt;

use rankle_mpi::settings;
use rankle_trace::folder::{RunFolder, draft_of};
use rankle_trace::format::events::{self, EventsWriter};
use rankle_trace::format::frame::{BlockName, Effort};
use rankle_trace::scaled::{Finished, Keeping, Scaler};

use super::file::LimitedFile;

/// The recent files of all ranks grow by about so much before they are replaced, within these
/// bounds for each.
const ALL_RECENT_BYTES: u64 = 256 << 20;
const RECENT_BYTES: std::ops::RangeInclusive<u64> = 256 << 10..=4 << 20;
/// The part of its budget after which a full recording is scaled.
const FULL_SHARE: f64 = 0.75;
/// Definitions cannot be summed. If they take it beyond this part of its budget, and these bytes
/// more, a recording stops.
const LAST_SHARE: f64 = 1.25;
const SPARE_BYTES: f64 = (256 << 10) as f64;

type Writer = EventsWriter<LimitedFile>;

pub struct Scaling {
    pub scaler: Scaler,
    folder: RunFolder,
    rank: u32,
    is_engaged: bool,
    /// This rank's share.
    budget_bytes: u64,
    /// The file, and the size at which it is replaced.
    recent: Option<(Writer, u64)>,
    growth_bytes: u64,
}

/// Half of the room that the user has in a folder's file system.
fn half_of_room_bytes(folder: &RunFolder) -> Option<u64> {
    let path = std::ffi::CString::new(folder.path().as_os_str().as_bytes()).ok()?;
    let mut facts = std::mem::MaybeUninit::<libc::statvfs>::zeroed();
    // SAFETY: It only fills `facts`, for which zeros are valid too.
    let (code, facts) =
        unsafe { (libc::statvfs(path.as_ptr(), facts.as_mut_ptr()), facts.assume_init()) };
    (code == 0 && facts.f_blocks > 0).then(|| facts.f_bavail.saturating_mul(facts.f_frsize) / 2)
}

impl Scaling {
    pub fn new(folder: RunFolder, rank: u32, ranks: u32) -> Self {
        let asked_bytes =
            settings::get(settings::BUDGET_BYTES).and_then(|it| it.to_str()?.parse().ok());
        let budget_bytes = asked_bytes.or_else(|| half_of_room_bytes(&folder));
        let budget_bytes = budget_bytes.unwrap_or(u64::MAX) / u64::from(ranks.max(1));
        let growth_bytes = (ALL_RECENT_BYTES / u64::from(ranks.max(1)))
            .clamp(*RECENT_BYTES.start(), *RECENT_BYTES.end());
        let (mut scaler, is_engaged) =
            (Scaler::default(), settings::is_turned_on(settings::SCALED));
        scaler.keeping = if is_engaged { Keeping::Scaled } else { Keeping::All };
        let growth_bytes = growth_bytes.min(budget_bytes / 8);
        Self { scaler, folder, rank, is_engaged, budget_bytes, recent: None, growth_bytes }
    }

    pub fn is_far_over_budget(&self, written_bytes: u64) -> bool {
        self.scaler.keeping == Keeping::Least
            && written_bytes as f64 > LAST_SHARE * self.budget_bytes as f64 + SPARE_BYTES
    }

    /// Keeps less from now on, if the events file has grown too large. Gives what to tell of it.
    pub fn mind_budget(&mut self, written_bytes: u64) -> Option<&'static str> {
        let (keeping, text) = match written_bytes as f64 / self.budget_bytes as f64 {
            1.0.. => (
                Keeping::Least,
                "the size budget was used up, so from then on even calls without a period were only summed",
            ),
            FULL_SHARE.. => (
                Keeping::Scaled,
                "the recording neared its size budget, and was scaled from then on",
            ),
            _ => return None,
        };
        (keeping > self.scaler.keeping).then(|| {
            self.scaler.keeping = keeping;
            text
        })
    }

    /// Stores a block, all of which lies before `now_ticks`.
    pub fn store(
        &mut self,
        events: &mut Writer,
        (name, block): (BlockName, &[u8]),
        effort: Effort,
        now_ticks: u64,
    ) -> io::Result<()> {
        let is_needed =
            || self.scaler.keeping > Keeping::All || self.scaler.has_paused_by(now_ticks);
        if !self.scaler.takes(name.stream) || !(self.is_engaged || is_needed()) {
            return events.write_block(name, block, effort);
        }
        if !std::mem::replace(&mut self.is_engaged, true) {
            self.learn_from_the_past()?;
        }
        let is_held = self.scaler.add(name.stream, name.sequence, block.into(), now_ticks);
        write(events, self.rank, self.scaler.take_finished(), effort)?;
        match &mut self.recent {
            _ if !is_held => Ok(()),
            Some((file, most_bytes)) if file.written_bytes() < *most_bytes => {
                file.write_block(name, block, Effort::Least)
            }
            _ => self.replace_recent(),
        }
    }

    fn learn_from_the_past(&mut self) -> io::Result<()> {
        let mut file = BufReader::new(File::open(self.folder.events_path(self.rank))?);
        for entry in events::list_blocks(&mut file)?.blocks {
            let block = events::read_block(&mut file, entry.offset);
            block.into_iter().for_each(|(name, payload)| self.scaler.learn(name.stream, payload));
        }
        Ok(())
    }

    fn replace_recent(&mut self) -> io::Result<()> {
        let path = self.folder.recent_path(self.rank);
        let draft = draft_of(&path);
        let written = LimitedFile::create(&draft).and_then(|file| {
            let mut file = EventsWriter::new(file)?;
            write(&mut file, self.rank, self.scaler.snapshot(), Effort::Usual)?;
            fs::rename(&draft, &path).map(|()| file)
        });
        let file = written.inspect_err(|_| _ = fs::remove_file(&draft))?;
        let most_bytes = file.written_bytes() + self.growth_bytes.max(file.written_bytes());
        self.recent = Some((file, most_bytes));
        Ok(())
    }

    /// Moves all that the scaler holds to the events file.
    pub fn finish(&mut self, events: &mut Writer) -> io::Result<()> {
        let rank = self.rank;
        self.scaler.finish().into_iter().try_for_each(|it| {
            events.write_block(BlockName { rank, ..it.name }, &it.payload, it.final_effort())
        })
    }

    pub fn remove_recent(&mut self) {
        if self.recent.take().is_some() {
            let _ = fs::remove_file(self.folder.recent_path(self.rank));
        }
    }
}

fn write(file: &mut Writer, rank: u32, blocks: Vec<Finished>, effort: Effort) -> io::Result<()> {
    blocks
        .into_iter()
        .try_for_each(|it| file.write_block(BlockName { rank, ..it.name }, &it.payload, effort))
}
