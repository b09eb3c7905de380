//! Machine files and placements.

use rankle_topology::{Machine, Order, PRESETS, Placement, Progress, Wish};

const CLUSTER: &str = r#"version = 1
name = "two \"sites\""
hosts = ["a", "b", "c"]

[[level]]
name = "socket"
size = 2
latency = "100ns"
bandwidth = "20GB/s"

[[level]]
name = "node"
size = 2
latency = "300ns"
bandwidth = "10GB/s"
buses = 1.5

[[level]]
name = "site"
size = [2, 1]
latency = "2us"
bandwidth = "100Gbit/s"
rendezvous = 8_192

[[level]]
name = "world"
latency = "5ms"
bandwidth = "50Mbit/s"
progress = "both"
"#;

fn cluster() -> Machine {
    Machine::parse(CLUSTER.as_bytes()).unwrap()
}

#[test]
fn a_file_is_read_however_it_was_saved_and_written_back() {
    let machine = cluster();
    let [_, node, site, world] = &machine.levels[..] else { panic!() };
    assert_eq!((node.buses, site.rendezvous_bytes, &site.sizes[..]), (1.5, 8192, &[2, 1][..]));
    assert_eq!(
        (world.latency_ns, world.bytes_per_s, world.progress),
        (5e6, 6.25e6, Progress::Both)
    );
    let windows = format!("\u{feff}{}", CLUSTER.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    for file in [windows.as_bytes(), &utf16, machine.to_file().as_bytes()] {
        assert_eq!(Machine::parse(file).unwrap(), machine);
    }
    for preset in PRESETS.map(|name| Machine::preset(name).unwrap()) {
        assert_eq!(
            Machine::parse(preset.to_file().as_bytes()).unwrap().to_file(),
            preset.to_file()
        );
        assert_eq!(preset.is_ideal(), preset.name == "ideal");
    }
}

#[test]
fn a_fault_is_named_with_its_key_and_line() {
    for (right, wrong, line, key) in [
        ("\"300ns\"", "300", 14, "latency"),
        ("\"300ns\"", "300ns", 14, "latency"),
        ("buses = 1.5", "busses = 1.5", 16, "busses"),
        ("buses = 1.5", "buses = -1", 16, "buses"),
        ("buses = 1.5", "latency = \"1us\"", 16, "latency"),
        ("[2, 1]", "[2, 0]", 20, "size"),
        ("size = [2, 1]", "", 18, "size"),
        ("bandwidth = \"50Mbit/s\"", "", 25, "bandwidth"),
        ("progress = \"both\"", "size = 2", 25, "size"),
        ("version = 1", "version = 2", 1, "version"),
        ("hosts", "speed", 3, "speed"),
    ] {
        let fault = Machine::parse(CLUSTER.replace(right, wrong).as_bytes()).unwrap_err();
        assert!(fault.line == line && fault.what.contains(key), "{wrong}: {fault:?}");
    }
    assert!(Machine::parse(b"").unwrap_err().what.contains("[[level]]"));
}

#[test]
fn ranks_meet_at_the_level_that_their_placement_gives() {
    let from_first = |machine: &Machine, hosts: &[&str], order, ranks_per_node| {
        let placement = Placement::new(machine, hosts, Wish { order, ranks_per_node });
        Vec::from_iter((0..hosts.len() as u32).map(|rank| placement.level_between(0, rank)))
    };
    let (cluster, one_host) = (cluster(), ["x"; 10]);
    assert_eq!(from_first(&cluster, &one_host, None, None), [0, 0, 1, 1, 2, 2, 2, 2, 3, 3]);
    let in_turn = Some(Order::RoundRobin);
    assert_eq!(from_first(&cluster, &one_host, in_turn, None), [0, 2, 3, 0, 2, 3, 1, 2, 1, 2]);
    assert_eq!(from_first(&cluster, &one_host[..4], None, Some(1)), [0, 2, 3, 3]);
    assert_eq!(from_first(&cluster, &["a", "c", "b", "a"], None, None), [0, 3, 2, 0]);

    let [ethernet, shared] = ["ethernet", "shared-memory"].map(|it| Machine::preset(it).unwrap());
    assert_eq!(from_first(&ethernet, &["x", "x"], None, None), [0, 1]);
    assert_eq!(from_first(&ethernet, &["x", "y", "x"], None, None), [0, 1, 0]);
    assert_eq!(from_first(&ethernet, &["x", "x"], Some(Order::Recorded), None), [0, 0]);
    assert_eq!(from_first(&shared, &["x", "y"], None, None), [0, 0]);
}
