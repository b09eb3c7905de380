//! The global definitions, as the file gives them. Their numbers may be sparse and out of order.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::input::text;
use crate::otf2::binding::constants::*;
use crate::otf2::binding::{Callback, Handle, array};

pub(super) struct Node {
    pub name: u32,
    pub class: u32,
    pub parent: u32,
}

pub(super) struct LocationGroup {
    pub name: u32,
    pub kind: u8,
    pub node: u32,
    pub creator: u32,
}

pub(super) struct Location {
    pub name: u32,
    pub kind: u8,
    pub events: u64,
    pub group: u32,
}

pub(super) struct Region {
    pub name: u32,
    pub description: u32,
    pub role: u8,
    pub paradigm: u8,
    pub file: u32,
    pub line: u32,
}

pub(super) struct Group {
    pub is_self: bool,
    pub paradigm: u8,
    /// Whether events name its members by their places among all locations of the paradigm.
    pub has_global_members: bool,
    pub members: Vec<u64>,
}

pub(super) struct MetricMember {
    pub name: u32,
    pub mode: u8,
    pub scale: f64,
    pub unit: u32,
}

pub(super) struct Context {
    pub region: u32,
    pub source: u32,
    pub parent: u32,
}

#[derive(Default)]
pub(super) struct Definitions {
    pub ticks_per_s: u64,
    strings: FxHashMap<u32, Box<str>>,
    pub attribute_names: FxHashMap<u32, u32>,
    pub nodes: FxHashMap<u32, Node>,
    /// The nodes that share their memory.
    pub hosts: FxHashSet<u32>,
    pub location_groups: FxHashMap<u32, LocationGroup>,
    pub locations: BTreeMap<u64, Location>,
    pub regions: BTreeMap<u32, Region>,
    /// By paradigm, the locations that its groups' members count. EZTrace gives them the number of
    /// another group.
    pub comm_locations: FxHashMap<u8, Vec<u64>>,
    pub groups: FxHashMap<u32, Group>,
    /// Each one's group, and an inter-communicator's second.
    pub comms: BTreeMap<u32, (u32, Option<u32>)>,
    pub comms_of_windows: FxHashMap<u32, u32>,
    pub dimensions: FxHashMap<u32, u32>,
    /// Each one's communicator and dimensions.
    pub topologies: BTreeMap<u32, (u32, Vec<u32>)>,
    pub metric_members: FxHashMap<u32, MetricMember>,
    pub metric_classes: BTreeMap<u32, Vec<u32>>,
    pub classes_of_instances: FxHashMap<u32, u32>,
    /// Each one's file and line.
    pub sources: FxHashMap<u32, (u32, u32)>,
    pub contexts: FxHashMap<u32, Context>,
}

impl Definitions {
    /// Empty for one that is not defined.
    pub fn string(&self, number: u32) -> &str {
        self.strings.get(&number).map_or("", |it| it)
    }
}

macro_rules! callbacks {
    ($all:ident; $($record:ident($($name:ident: $type:ty),*) => $body:expr;)*) => {
        vec![$({
            #[allow(unused_variables, clippy::too_many_arguments)]
            extern "C" fn callback(state: Handle, $($name: $type),*) -> c_int {
                // SAFETY: The state is what `Archive::definitions` has registered.
                let $all = unsafe { &mut *state.cast::<Definitions>() };
                $body;
                0
            }
            Callback {
                record: stringify!($record),
                function: callback as _,
                #[cfg(test)]
                parameters: &["Handle", $(stringify!($type)),*],
            }
        }),*]
    };
}

/// The callbacks that fill a [`Definitions`].
pub(in crate::otf2) fn callbacks(is_version_3: bool) -> Vec<Callback> {
    let mut callbacks = callbacks! { all;
        ClockProperties(ticks_per_s: u64) => all.ticks_per_s = ticks_per_s;
        String(number: u32, string: *const c_char) => {
            // SAFETY: The library has checked that it ends.
            let string = unsafe { CStr::from_ptr(string) };
            all.strings.insert(number, text(string.to_bytes()).into())
        };
        Attribute(number: u32, name: u32) => all.attribute_names.insert(number, name);
        SystemTreeNode(number: u32, name: u32, class: u32, parent: u32) =>
            all.nodes.insert(number, Node { name, class, parent });
        SystemTreeNodeDomain(node: u32, domain: u8) =>
            all.hosts.extend((domain == SYSTEM_TREE_DOMAIN_SHARED_MEMORY).then_some(node));
        LocationGroup(number: u32, name: u32, kind: u8, node: u32) => {
            let group = LocationGroup { name, kind, node, creator: UNDEFINED_UINT32 };
            all.location_groups.insert(number, group)
        };
        Location(number: u64, name: u32, kind: u8, events: u64, group: u32) =>
            all.locations.insert(number, Location { name, kind, events, group });
        Region(
            number: u32, name: u32, mangled: u32, description: u32, role: u8, paradigm: u8,
            flags: u32, file: u32, line: u32
        ) => all.regions.insert(number, Region { name, description, role, paradigm, file, line });
        Group(
            number: u32, name: u32, kind: u8, paradigm: u8, flags: u32, count: u32, first: *const u64
        ) => {
            // SAFETY: The library passes that many.
            let members = unsafe { array(first, count as usize) }.to_vec();
            let has_global_members = flags & GROUP_FLAG_GLOBAL_MEMBERS != 0;
            let is_self = kind == GROUP_TYPE_COMM_SELF;
            if kind == GROUP_TYPE_COMM_LOCATIONS {
                all.comm_locations.insert(paradigm, members);
            } else if is_self || kind == GROUP_TYPE_COMM_GROUP {
                all.groups.insert(number, Group { is_self, paradigm, has_global_members, members });
            }
        };
        Comm(number: u32, name: u32, group: u32) => all.comms.insert(number, (group, None));
        InterComm(number: u32, name: u32, first: u32, second: u32) =>
            all.comms.insert(number, (first, Some(second)));
        RmaWin(number: u32, name: u32, comm: u32) => all.comms_of_windows.insert(number, comm);
        CartDimension(number: u32, name: u32, size: u32) => all.dimensions.insert(number, size);
        CartTopology(number: u32, name: u32, comm: u32, count: u8, first: *const u32) =>
            // SAFETY: The library passes that many.
            all.topologies.insert(number, (comm, unsafe { array(first, count.into()) }.to_vec()));
        MetricMember(
            number: u32, name: u32, description: u32, kind: u8, mode: u8, value_type: u8, base: u8,
            exponent: i64, unit: u32
        ) => {
            let scale = f64::powf(if base == BASE_BINARY { 2.0 } else { 10.0 }, exponent as f64);
            all.metric_members.insert(number, MetricMember { name, mode, scale, unit })
        };
        MetricClass(number: u32, count: u8, first: *const u32) =>
            // SAFETY: The library passes that many.
            all.metric_classes.insert(number, unsafe { array(first, count.into()) }.to_vec());
        MetricInstance(number: u32, class: u32) => all.classes_of_instances.insert(number, class);
        SourceCodeLocation(number: u32, file: u32, line: u32) =>
            all.sources.insert(number, (file, line));
        CallingContext(number: u32, region: u32, source: u32, parent: u32) =>
            all.contexts.insert(number, Context { region, source, parent });
    };
    if is_version_3 {
        callbacks.extend(callbacks! { all;
            LocationGroup(number: u32, name: u32, kind: u8, node: u32, creator: u32) =>
                all.location_groups.insert(number, LocationGroup { name, kind, node, creator });
        });
    }
    callbacks
}
