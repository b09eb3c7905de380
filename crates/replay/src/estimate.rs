//! A rough description of the machine that a trace was recorded on, from its own messages.

use rankle_topology::{Level, Machine};
use rankle_trace::{Matcher, Message, Trace};

const MAX_SAMPLES: usize = 1000;
const MIN_SAMPLES: usize = 5;
/// Up to this size a message shows the latency, and from [`LARGE_BYTES`] on the bandwidth.
const SMALL_BYTES: u64 = 8 << 10;
const LARGE_BYTES: u64 = 16 << 10;

/// The recorded machine, as far as the trace tells.
pub struct Estimate {
    /// A level "node", and a level "network" if there were several hosts.
    pub machine: Machine,
    /// Whether the outermost level's latency is from messages. If not, it is a typical one.
    pub tells_latency: bool,
    /// The same for its bandwidth.
    pub tells_bandwidth: bool,
}

/// By the bits of their size: the sizes and times of messages whose receivers were waiting.
struct Samples([Vec<(u64, u64)>; 65]);

impl Samples {
    fn add(&mut self, size_bytes: u64, time_ns: u64) {
        let class = &mut self.0[64 - size_bytes.leading_zeros() as usize];
        class.extend((class.len() < MAX_SAMPLES).then_some((size_bytes, time_ns)));
    }

    /// Says which of latency and bandwidth it has set.
    fn fit(mut self, level: &mut Level) -> (bool, bool) {
        let classes = self.0.iter_mut().filter(|class| class.len() >= MIN_SAMPLES);
        let usual = Vec::from_iter(classes.map(|class| {
            class.sort_unstable_by_key(|(_, time_ns)| *time_ns);
            class[class.len() / 2]
        }));
        let small = usual.first().filter(|(size_bytes, _)| *size_bytes <= SMALL_BYTES);
        if let Some(&(_, time_ns)) = small {
            level.overhead_ns = level.overhead_ns.min(time_ns as f64 / 4.0);
            level.latency_ns = time_ns as f64 - 2.0 * level.overhead_ns;
        }
        let large = usual.last().filter(|(size_bytes, _)| *size_bytes >= LARGE_BYTES);
        if let Some(&(size_bytes, time_ns)) = large {
            level.bytes_per_s = f64::INFINITY;
            let wire_ns =
                (time_ns as f64 - level.message_ns(size_bytes)).max(time_ns as f64 / 10.0);
            level.bytes_per_s = size_bytes as f64 * 1e9 / wire_ns;
        }
        (small.is_some(), large.is_some())
    }
}

/// With `reads_messages` it passes over the trace, and without it gives typical figures.
pub fn estimate_machine(trace: &Trace, reads_messages: bool) -> Estimate {
    let host =
        |rank: rankle_trace::Rank| trace.processes()[rank.index()].as_ref().map(|it| &it.host);
    let mut samples = [(); 2].map(|()| Samples([const { Vec::new() }; 65]));
    let mut add = |message: Message<u64>| {
        let (send, receive) = (message.send?, message.receive?);
        let (from, to) = message.from.zip(message.to).filter(|(from, to)| from != to)?;
        let time_ns = receive
            .end_ns?
            .checked_sub(send.start_ns)
            .filter(|_| receive.end_note <= send.start_ns)?;
        samples[usize::from(host(from) != host(to))].add(send.bytes, time_ns);
        Some(())
    };
    if reads_messages {
        let mut matcher = Matcher::for_trace(trace);
        trace.visit(
            |_| {},
            |rank, call| matcher.observe_noted(rank, call, call.start_ns, &mut |it| _ = add(it)),
        );
    }
    let mut hosts = trace.recorded().map(|(_, process)| &process.host);
    let first = hosts.next();
    let typical =
        if hosts.all(|host| Some(host) == first) { "shared-memory" } else { "infiniband" };
    let mut machine = Machine::preset(typical).expect("both are presets");
    machine.name = "the recorded machine".into();
    let told = samples.into_iter().zip(&mut machine.levels).map(|(samples, level)| {
        level.rendezvous_bytes = Level::ideal("").rendezvous_bytes;
        samples.fit(level)
    });
    let (tells_latency, tells_bandwidth) = Vec::from_iter(told).pop().unwrap_or_default();
    Estimate { machine, tells_latency, tells_bandwidth }
}
