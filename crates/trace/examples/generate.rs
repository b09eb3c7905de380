//! Writes a run folder of any size: a halo exchange on a square grid, whose edges are heavy and
//! over which a busy patch travels.
//!
//!     cargo run --release -p rankle-trace --example generate -- RUN RANKS CALLS

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter};

use rankle_trace::folder::RunFolder;
use rankle_trace::format::calls::{Encoder, RawAction, RawCall};
use rankle_trace::format::definitions::{CommDefinition, Definition, ProcessDefinition, Progress};
use rankle_trace::format::events::EventsWriter;
use rankle_trace::format::frame::{BlockName, Effort};
use rankle_trace::format::{BLOCK_BYTES, DEFINITIONS_STREAM, MAIN_STREAM};
use rankle_trace::{ActionKind, SiteKind, Source};

const CALLS: [&str; 6] =
    ["MPI_Init", "MPI_Irecv", "MPI_Isend", "MPI_Waitall", "MPI_Allreduce", "MPI_Finalize"];
const WORLD: u32 = 1;
const CALL_NS: u64 = 400;
const LATENCY_NS: u64 = 3000;
const STEPS_PER_REDUCTION: u64 = 10;

type Writer = EventsWriter<BufWriter<File>>;

#[derive(Default)]
struct Stream {
    name: BlockName,
    encoder: Encoder,
    block: Vec<u8>,
    now_ns: u64,
    requests: u64,
}

impl Stream {
    fn call(
        &mut self,
        site: u32,
        until_ns: u64,
        actions: &[RawAction],
        writer: &mut Writer,
    ) -> io::Result<()> {
        if self.block.is_empty() {
            self.name.first_ticks = self.now_ns;
        }
        let call = RawCall::single(site, self.now_ns, until_ns.max(self.now_ns) + CALL_NS);
        self.encoder.encode(&call, actions, &mut self.block);
        self.now_ns = call.end_ticks + 50;
        if self.block.len() >= BLOCK_BYTES || site as usize == CALLS.len() - 1 {
            writer.write_block(self.name, &self.block, Effort::Usual)?;
            self.name.sequence += 1;
            self.encoder.reset();
            self.block.clear();
        }
        Ok(())
    }
}

fn work_ns(side: u32, rank: u32, done: f64, random: &mut u64) -> u64 {
    let [x, y] = [rank / side, rank % side];
    let edges = [x, y].iter().filter(|&&at| at == 0 || at == side - 1).count() as f64;
    let [dx, dy] = [x, y].map(|at| f64::from(at) / f64::from(side) - done);
    *random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    let jitter = (*random >> 40) as f64 / f64::from(1 << 24);
    (1e6 * (1.0 + 0.15 * edges + 0.8 * (-40.0 * (dx * dx + dy * dy)).exp() + 0.03 * jitter)) as u64
}

fn define(stream: &Stream, side: u32, finalize_ticks: u64, writer: &mut Writer) -> io::Result<()> {
    let (rank, size) = (stream.name.rank, side * side);
    let (host, command) = (format!("node{}", rank / 64), vec!["generated".into()]);
    let mut definitions = vec![
        Definition::Process(ProcessDefinition {
            world_size: size,
            host,
            command,
            ..Default::default()
        }),
        Definition::Started { init_end_ticks: CALL_NS },
        Definition::Progress(Progress::default()),
        Definition::Comm(CommDefinition {
            id: WORLD,
            is_world: true,
            rank,
            size,
            ..Default::default()
        }),
        Definition::Grid { comm: WORLD, sides: vec![side; 2] },
    ];
    definitions.extend((0..).zip(CALLS).map(|(id, call)| {
        let (function, file) = (Some("step".into()), Some("halo.c".into()));
        let source = Some(Source { function, file, line: Some(10 + 10 * id) });
        Definition::Site { id, role: SiteKind::Mpi, call: call.into(), address: None, source }
    }));
    definitions.push(Definition::Finished { finalize_ticks, blocks: vec![stream.name.sequence] });
    let lines: Vec<u8> = definitions.iter().flat_map(Definition::to_line).collect();
    let name = BlockName { rank, stream: DEFINITIONS_STREAM, ..BlockName::default() };
    writer.write_block(name, &lines, Effort::Usual)
}

fn generate(side: u32, steps: u64, writer: &mut Writer) -> io::Result<()> {
    let neighbours = |rank: u32| {
        let [x, y] = [rank / side, rank % side];
        let moves = [(1, 0), (side - 1, 0), (0, 1), (0, side - 1)];
        moves.map(|(dx, dy)| (x + dx) % side * side + (y + dy) % side)
    };
    let mut streams = Vec::new();
    for rank in 0..side * side {
        let name = BlockName { rank, stream: MAIN_STREAM, ..BlockName::default() };
        streams.push(Stream { name, ..Stream::default() });
        streams[rank as usize].call(0, 0, &[], writer)?;
    }
    let (mut random, mut ends) = (0, vec![Vec::new(); streams.len()]);
    for step in 0..steps {
        for ((rank, stream), ends) in (0..).zip(&mut streams).zip(&mut ends) {
            stream.now_ns += work_ns(side, rank, step as f64 / steps as f64, &mut random);
            ends.clear();
            for (site, kind) in [(1, ActionKind::PostReceive), (2, ActionKind::Send)] {
                for peer in neighbours(rank).map(|peer| peer as i32) {
                    stream.requests += 1;
                    let request = stream.requests;
                    let action =
                        RawAction { kind, comm: WORLD, peer, tag: 0, bytes: 8192, request };
                    stream.call(site, 0, &[action], writer)?;
                    ends.push(match kind {
                        ActionKind::Send => {
                            RawAction { request, ..RawAction::new(ActionKind::Complete) }
                        }
                        _ => RawAction { kind: ActionKind::Receive, ..action },
                    });
                }
            }
        }
        let sent_ns: Vec<_> = streams.iter().map(|stream| stream.now_ns).collect();
        for ((rank, stream), ends) in (0..).zip(&mut streams).zip(&ends) {
            let last_ns = neighbours(rank).map(|peer| sent_ns[peer as usize]).into_iter().max();
            stream.call(3, last_ns.unwrap_or(0) + LATENCY_NS, ends, writer)?;
        }
        if (step + 1) % STEPS_PER_REDUCTION == 0 {
            let last_ns = streams.iter().map(|stream| stream.now_ns).max().unwrap_or(0);
            let sum = RawAction { comm: WORLD, bytes: 8, ..RawAction::new(ActionKind::Collective) };
            for stream in &mut streams {
                stream.call(4, last_ns + 4 * LATENCY_NS, &[sum], writer)?;
            }
        }
    }
    for stream in &mut streams {
        let finalize_ticks = stream.now_ns;
        stream.call(5, 0, &[], writer)?;
        define(stream, side, finalize_ticks, writer)?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [path, ranks, calls] = &arguments[..] else {
        return Err("usage: generate RUN RANKS CALLS".into());
    };
    let (ranks, calls): (u32, f64) = (ranks.parse()?, calls.parse()?);
    let side = ranks.isqrt();
    if side < 2 || side * side != ranks {
        return Err("RANKS must be a square, from 4".into());
    }
    let calls_per_step = f64::from(ranks) * (9.0 + 1.0 / STEPS_PER_REDUCTION as f64);
    let folder = RunFolder::around(path.into());
    std::fs::create_dir(path)?;
    folder.claim("generated")?;
    let mut writer = EventsWriter::new(BufWriter::new(File::create(folder.events_path(0))?))?;
    generate(side, (calls / calls_per_step).ceil() as u64, &mut writer)?;
    Ok(io::Write::flush(&mut writer.finish()?)?)
}
