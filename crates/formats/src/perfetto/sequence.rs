//! What one writer's earlier packets have said: its interned strings, defaults and clocks.

use rustc_hash::FxHashMap;

use super::messages::*;
use crate::limits::MAX_TIME_NS;

/// The clock of times that name none.
const BOOT_TIME: u32 = 6;

#[derive(Default)]
pub(super) struct Strings(FxHashMap<u64, Vec<u8>>);

impl Strings {
    /// Empty if it is not known.
    pub fn get(&self, iid: u64) -> &[u8] {
        self.0.get(&iid).map_or(&[], |it| it)
    }

    fn add(&mut self, strings: Vec<Interned>) {
        self.0.extend(strings.into_iter().map(|it| (it.iid, it.name)));
    }
}

#[derive(Clone, Copy)]
pub(super) struct ClockState {
    unit_ns: i128,
    /// To the boot time.
    offset_ns: i128,
    /// The latest value, if each time counts from the one before.
    running: Option<i128>,
}

/// By their numbers. Those from 64 to 127 belong to one sequence.
pub(super) type Clocks = FxHashMap<u32, ClockState>;

#[derive(Default)]
pub(super) struct Sequence {
    pub names: Strings,
    pub categories: Strings,
    pub argument_names: Strings,
    pub argument_values: Strings,
    pub default_track: u64,
    default_clock: Option<u32>,
    clocks: Clocks,
}

impl Sequence {
    /// Takes from a packet what later ones may need, and gives its time.
    pub fn update(&mut self, packet: &mut TracePacket, shared_clocks: &mut Clocks) -> Option<i64> {
        if packet.incremental_state_cleared
            || packet.sequence_flags & SEQ_INCREMENTAL_STATE_CLEARED != 0
        {
            *self = Self { clocks: std::mem::take(&mut self.clocks), ..Self::default() };
        }
        if let Some(interned) = packet.interned_data.take() {
            self.names.add(interned.event_names);
            self.categories.add(interned.event_categories);
            self.argument_names.add(interned.debug_annotation_names);
            self.argument_values.add(interned.debug_annotation_string_values);
        }
        if let Some(defaults) = &packet.trace_packet_defaults {
            self.default_clock = defaults.timestamp_clock_id;
            self.default_track =
                defaults.track_event_defaults.as_ref().map_or(0, |it| it.track_uuid);
        }
        if let Some(snapshot) = &packet.clock_snapshot {
            self.synchronise(&snapshot.clocks, shared_clocks);
            return None;
        }

        let id = packet.timestamp_clock_id.or(self.default_clock).unwrap_or(BOOT_TIME);
        let mut time = i128::from(packet.timestamp?);
        if let Some(clock) = self.clocks.get_mut(&id).or(shared_clocks.get_mut(&id)) {
            if let Some(running) = &mut clock.running {
                *running = running.saturating_add(time);
                time = *running;
            }
            time = time.saturating_mul(clock.unit_ns).saturating_add(clock.offset_ns);
        }
        i64::try_from(time).ok().filter(|ns| ns.unsigned_abs() <= MAX_TIME_NS as u64)
    }

    /// The clocks of a snapshot were read at one moment.
    fn synchronise(&mut self, clocks: &[Clock], shared_clocks: &mut Clocks) {
        let unit_ns = |clock: &Clock| i128::from(clock.unit_multiplier_ns.clamp(1, 1 << 40));
        let ns = |clock: &Clock| i128::from(clock.timestamp) * unit_ns(clock);
        let known = |clock: &Clock| {
            Some(ns(clock).saturating_add(shared_clocks.get(&clock.clock_id)?.offset_ns))
        };
        let boot_ns = clocks.iter().find(|it| it.clock_id == BOOT_TIME).map(ns);
        let built_in_ns = clocks.iter().find(|it| it.clock_id < 64).map(ns);
        let now_ns = boot_ns.or_else(|| clocks.iter().find_map(known)).or(built_in_ns);
        for clock in clocks {
            let offset_ns = now_ns.map_or(0, |now_ns| now_ns.saturating_sub(ns(clock)));
            let running = clock.is_incremental.then_some(clock.timestamp.into());
            let owner = if (64..128).contains(&clock.clock_id) {
                &mut self.clocks
            } else {
                &mut *shared_clocks
            };
            owner
                .insert(clock.clock_id, ClockState { unit_ns: unit_ns(clock), offset_ns, running });
        }
    }
}
