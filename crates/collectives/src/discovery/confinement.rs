//! The socket and the last-level cache that a process cannot leave, from the kernel's files.

use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

/// As far as they hold all its processors. Each goes by the number of its first processor.
pub fn of_process() -> Vec<usize> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
    allowed.and_then(|it| around(it, Path::new("/sys/devices/system/cpu"))).unwrap_or_default()
}

/// Processors, as in `0-3,8`.
struct Cpus(Vec<RangeInclusive<usize>>);

impl Cpus {
    fn parse(list: &str) -> Option<Self> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        list.trim().split(',').map(range).collect::<Option<_>>().map(Self)
    }

    fn read(path: &Path) -> Option<Self> {
        Self::parse(&fs::read_to_string(path).ok()?)
    }

    fn has(&self, cpu: &usize) -> bool {
        self.0.iter().any(|range| range.contains(cpu))
    }

    fn each(&self) -> impl Iterator<Item = usize> {
        self.0.iter().cloned().flatten()
    }
}

fn around(allowed: &str, sysfs: &Path) -> Option<Vec<usize>> {
    // The mask of a virtual machine also has the processors that could be plugged in.
    let online = Cpus::read(&sysfs.join("online"))?;
    let allowed = Vec::from_iter(Cpus::parse(allowed)?.each().filter(|cpu| online.has(cpu)));
    let cpu = sysfs.join(format!("cpu{}", allowed.first()?));
    let socket = Cpus::read(&cpu.join("topology/core_siblings_list"));
    // Caches are numbered from the innermost.
    let cache = |index| Cpus::read(&cpu.join(format!("cache/index{index}/shared_cpu_list")));
    let groups = [socket, (0..).map_while(cache).last()].into_iter();
    let holding =
        groups.map_while(|it| it.filter(|group| allowed.iter().all(|cpu| group.has(cpu))));
    Some(holding.filter_map(|group| group.each().next()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_has_the_groups_that_it_cannot_leave() {
        // Two sockets with two caches each, and a second thread of each core at 8 more.
        let sysfs = tempfile::tempdir().unwrap();
        let write = |path: String, text: String| {
            let path = sysfs.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text + "\n").unwrap();
        };
        write("online".into(), "0-15".into());
        for cpu in 0..16 {
            let group = |cores: usize| {
                let first = cpu % 8 / cores * cores;
                format!("{first}-{},{}-{}", first + cores - 1, first + 8, first + cores + 7)
            };
            write(format!("cpu{cpu}/topology/core_siblings_list"), group(4));
            write(format!("cpu{cpu}/cache/index0/shared_cpu_list"), group(1));
            write(format!("cpu{cpu}/cache/index1/shared_cpu_list"), group(2));
        }
        let groups = |allowed| around(allowed, sysfs.path());
        assert_eq!(groups("\t7"), Some(vec![4, 6]));
        assert_eq!(groups("2-3,11"), Some(vec![0, 2]));
        assert_eq!(groups("14-127"), Some(vec![4, 6]));
        assert_eq!(groups("1-2"), Some(vec![0]));
        assert_eq!(groups("3-4"), Some(vec![]));
        assert_eq!(around("0", &sysfs.path().join("absent")), None);
    }
}
