//! What the name of a region on a GPU says about it. Names are what every format keeps.

/// The category of the twin of a site, for the calls that were given device memory.
pub const DEVICE_MEMORY: &str = "device memory";

/// Which way a copy goes.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Direction {
    /// From the host.
    ToDevice,
    /// From a GPU.
    ToHost,
    /// Within a GPU or between two, and the rare copy within the host.
    OnDevice,
    /// The trace does not say.
    Unknown,
}

/// The kinds of GPU work that analyses treat apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum GpuWork {
    /// A kernel of the program.
    Kernel,
    /// A kernel of NCCL or RCCL, which communicates and waits.
    Collective,
    /// A copy, and whether its side on the host is pinned, where that is known.
    Copy(Direction, Option<bool>),
    /// Memory is filled.
    Fill,
    /// Another tool's word for no work.
    Idle,
}

impl GpuWork {
    /// The kind of the work that Rankle, PyTorch, NVIDIA's and AMD's profilers or Score-P name so.
    pub fn of(name: &str) -> Self {
        let name = name.trim_start_matches("[CUDA ").trim_start_matches("void ");
        let start = name.chars().take(64).collect::<String>().to_lowercase();
        let starts = |starts: &[&str]| starts.iter().any(|it| start.starts_with(it));
        let has = |words: [&str; 3]| words.iter().any(|it| start.contains(it));
        let is = |word: &str| start.split([' ', ']']).next() == Some(word);
        match () {
            _ if is("memcpy") || starts(&["copyhostto", "copydeviceto"]) => {
                let direction = match () {
                    _ if has(["htod", "htoa", "hosttodevice"]) => Direction::ToDevice,
                    _ if has(["dtoh", "atoh", "devicetohost"]) => Direction::ToHost,
                    _ if has(["dtod", "ptop", "devicetodevice"])
                        || has(["htoh", "toa", "atod"]) =>
                    {
                        Direction::OnDevice
                    }
                    _ => Direction::Unknown,
                };
                let crosses = matches!(direction, Direction::ToDevice | Direction::ToHost);
                let is_pinned = [("pageable", false), ("pinned", true)];
                let is_pinned = is_pinned.iter().find(|it| crosses && start.contains(it.0));
                Self::Copy(direction, is_pinned.map(|it| it.1))
            }
            _ if is("memset") || is("fillbuffer") => Self::Fill,
            _ if starts(&["ncclkernel", "nccldevkernel", "rccl"]) => Self::Collective,
            _ if start == "compute idle" => Self::Idle,
            _ => Self::Kernel,
        }
    }

    /// Whether a remark of this name says that the host waits for a GPU.
    pub fn is_wait(name: &str) -> bool {
        matches!(name, "Stream Sync" | "Event Sync" | "Context Sync")
    }
}

#[cfg(test)]
mod tests {
    use super::{Direction::*, GpuWork, GpuWork::*};

    #[test]
    fn each_tools_names_are_understood() {
        for (name, work) in [
            ("Memcpy HtoD (Pageable -> Device)", Copy(ToDevice, Some(false))),
            ("Memcpy DtoH (Device -> Pinned)", Copy(ToHost, Some(true))),
            ("Memcpy DtoD (Device -> Device)", Copy(OnDevice, None)),
            ("[CUDA memcpy HtoD]", Copy(ToDevice, None)),
            ("CopyDeviceToHost", Copy(ToHost, None)),
            ("Memset (Device)", Fill),
            ("ncclDevKernel_AllReduce_Sum_f32_RING_LL", Collective),
            ("memcpy_like_kernel", Kernel),
        ] {
            assert_eq!(GpuWork::of(name), work, "{name}");
        }
    }
}
