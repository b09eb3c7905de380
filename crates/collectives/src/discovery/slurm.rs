//! The levels that Slurm tells each task: an address such as `core.leaf3.n17`, with a pattern such
//! as `switch.switch.node`.

use std::collections::HashMap;
use std::env;

use super::members::Node;
use super::{Outer, Source};

/// This process's address and pattern, or empty texts.
pub fn variables() -> [String; 2] {
    ["SLURM_TOPOLOGY_ADDR", "SLURM_TOPOLOGY_ADDR_PATTERN"]
        .map(|it| env::var(it).unwrap_or_default())
}

/// `None` unless each node has an address of its own with something above the node.
pub fn levels(nodes: &[Node]) -> Option<Outer> {
    let (mut groups, mut kinds, mut hosts) = (Vec::new(), Vec::new(), HashMap::new());
    for Node { host, slurm: [address, pattern], .. } in nodes {
        // A launcher that forwards its environment gives all hosts the address of the first.
        if hosts.insert(address, host).is_some_and(|other| other != host) {
            return None;
        }
        let above = Vec::from_iter(pattern.strip_suffix(".node")?.split('.'));
        let mut parts = address.split('.');
        groups.push(Vec::from_iter(parts.by_ref().take(above.len()).map(String::from)));
        parts.next()?;
        if above.len() > kinds.len() {
            kinds = above;
        }
    }
    // A node that hangs higher in the tree shares its last switch's name with no deeper switch.
    groups.iter_mut().for_each(|path| path.resize(kinds.len(), String::new()));
    let names = (1..).zip(kinds).map(|(number, kind)| format!("{kind}-{number}")).collect();
    Some(Outer { names, groups, source: Source::Slurm })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn levels_of(told: &[(&str, &str)]) -> Option<Outer> {
        let node = |(leader, (address, pattern)): (u32, &(&str, &str))| Node {
            leader,
            host: format!("n{leader}"),
            slurm: [address.to_string(), pattern.to_string()],
        };
        levels(&Vec::from_iter((0..).zip(told).map(node)))
    }

    #[test]
    fn switches_become_levels_also_in_an_uneven_tree() {
        let told = [("top.a.n0.example.org", "switch.switch.node"), ("top.n1", "switch.node")];
        let outer = levels_of(&told).unwrap();
        assert_eq!(outer.names, ["switch-1", "switch-2"]);
        assert_eq!(outer.groups, [["top", "a"], ["top", ""]]);
    }

    #[test]
    fn addresses_that_say_nothing_or_were_forwarded_are_not_used() {
        let first = ("a.n0", "switch.node");
        for second in [first, ("", ""), ("n1", "node"), ("n1", "switch.node")] {
            assert_eq!(levels_of(&[first, second]), None, "{second:?}");
        }
    }
}
