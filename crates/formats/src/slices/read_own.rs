//! Reads Rankle's own exports back.

use rankle_trace::{Action, Peer, Rank};

use super::own;
use super::timeline::{Class, Phase, Slice, Timeline};
use super::write::pid_of;
use crate::Error;
use crate::import::{Act, TrackId, What};
use crate::limits::MAX_RANKS;

impl Timeline {
    /// Rankle writes each thread in order, so its slices need no spans.
    pub(super) fn own_slice(&mut self, slice: &Slice) -> Result<(), Error> {
        let &Slice { pid, tid, name, category, time_ns, phase, position, ref arguments } = slice;
        if category == own::MESSAGE.as_bytes() {
            return Ok(());
        }
        let lane = self.lane((pid, tid), Class::Plain, None)?;
        let track = self.lanes[lane].track;
        if category == own::NOTE.as_bytes() {
            return self.own_note(lane, slice);
        } else if category == own::SAMPLE.as_bytes() {
            let frames = arguments.text.split(|&byte| byte == b'\n');
            let stack: Vec<_> =
                frames.map(|it| self.import.names.place_of_label(it).frame()).collect();
            self.import.reading(track, time_ns, &[], &stack);
            return Ok(());
        } else if phase == Phase::End {
            return self.import.add(track, time_ns, What::Leave(None), position);
        }

        let (name, place) = (
            self.name(name, category, Class::Plain),
            self.import.names.place_of_label(&arguments.source),
        );
        self.import.add(track, time_ns, What::Enter(name, place), position)?;
        if arguments.count > 1 {
            self.import.add(track, time_ns, What::Count(arguments.count), position)?;
        }
        for action in own::actions_from(std::str::from_utf8(&arguments.actions).unwrap_or("")) {
            let act = self.own_act(action)?;
            self.import.add(track, time_ns, What::Act(act), position)?;
        }
        match phase {
            Phase::Whole { end_ns } | Phase::Async { end_ns } => {
                self.import.add(track, end_ns, What::Leave(None), position)
            }
            Phase::Instant => self.import.add(track, time_ns, What::Leave(None), position),
            Phase::Begin | Phase::End => Ok(()),
        }
    }

    fn own_note(&mut self, lane: usize, slice: &Slice) -> Result<(), Error> {
        let text = String::from_utf8_lossy(&slice.arguments.text);
        self.import.touch(slice.time_ns);
        match std::str::from_utf8(slice.name).unwrap_or("") {
            own::TRACE => {
                self.import.origin.producer = Some("Rankle".into());
                self.import.take_remark(&slice.arguments.text);
            }
            own::COMMUNICATOR => {
                let communicator = own::communicator_from(&text);
                let mut groups = [Vec::new(), Vec::new()];
                for (tracks, ranks) in groups.iter_mut().zip(communicator.groups) {
                    for rank in ranks {
                        tracks.push(self.main_track(rank)?);
                    }
                }
                self.comms.push(self.import.communicator(groups, communicator.grid));
            }
            name @ (own::START | own::END) => {
                let (lane, mut words) = (&self.lanes[lane], text.split('\n').map(String::from));
                if name == own::START {
                    let process = &mut self.processes[lane.process];
                    (process.host, process.command) =
                        (words.next().unwrap_or_default(), words.collect());
                }
                self.import.add(lane.track, slice.time_ns, What::Alive, slice.position)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn main_track(&mut self, rank: Option<Rank>) -> Result<TrackId, Error> {
        let Some(rank) = rank.filter(|it| it.index() < MAX_RANKS) else {
            return Ok(TrackId::UNKNOWN);
        };
        let mut digits = itoa::Buffer::new();
        let pid = digits.format(pid_of(rank)).as_bytes();
        self.lane((pid, pid), Class::Plain, None).map(|lane| self.lanes[lane].track)
    }

    fn own_act(
        &mut self,
        Action { kind, comm, peer, tag, bytes, request }: Action,
    ) -> Result<Act, Error> {
        let peer = match peer {
            Peer::None => TrackId::NOBODY,
            Peer::Any => TrackId::ANY,
            _ => self.main_track(peer.rank())?,
        };
        let comm = comm.and_then(|it| self.comms.get(it.0 as usize).copied()).unwrap_or_default();
        Ok(Act { kind, comm, peer, tag: tag.unwrap_or(-1), bytes, request: request.unwrap_or(0) })
    }
}
