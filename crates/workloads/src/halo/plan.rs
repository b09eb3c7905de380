//! Turns the settings into what will run, or refuses them before anything is allocated.

use super::block::BUFFERS;
use super::shape::Shape;
use super::{Axis, Memory, Method, Mode, Named, Settings, neighbours, rings};
use crate::Problem;

/// The stencil's kernel numbers the values in 32 bits.
const MAX_GRID_GIB: f64 = 30.0;
/// Beyond this, MPIs overflow their counts of bytes.
const MAX_FACE_GIB: f64 = 2.0;
const GIB: f64 = (1 << 30) as f64;
/// Chunks of about this size, which pay for their calls many times over.
const HOST_CHUNK_BYTES: usize = 128 << 10;
const GPU_CHUNK_BYTES: usize = 1 << 20;
const USUAL_CHUNKS: [usize; 2] = [2, 32];

/// What the job's MPI can be given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Support {
    NoMpi,
    HostOnly,
    /// It has no way to say more.
    Unknown,
    GpuAware,
}

/// Without repeats, in their usual order. None stands for all.
pub fn chosen<T: Named>(list: &[T]) -> Vec<T> {
    T::ALL.iter().copied().filter(|it| list.is_empty() || list.contains(it)).collect()
}

/// From the smallest to the largest.
pub fn shapes(settings: &Settings) -> Result<Vec<Shape>, Problem> {
    let Settings { variables, ghost, layout, .. } = *settings;
    let mut shapes = Vec::new();
    for &size @ [x, y, z] in &settings.sizes {
        if size.iter().any(|&cells| cells < ghost) {
            return Err(Problem::new(
                format!("a block of {x}x{y}x{z} cells is too thin to fill {ghost} ghost layers"),
                format!("give a --size of {ghost} or more, or a smaller --ghost"),
            ));
        }
        let extents = size.map(|cells| cells as f64 + 2.0 * ghost as f64);
        let grid_gib = extents.iter().product::<f64>() * variables as f64 * 8.0 / GIB;
        let face_gib = grid_gib / extents.into_iter().fold(f64::MAX, f64::min) * ghost as f64;
        if grid_gib > MAX_GRID_GIB || face_gib >= MAX_FACE_GIB {
            return Err(Problem::new(
                format!(
                    "a block of {x}x{y}x{z} cells does not fit: it takes {grid_gib:.1} GiB, and \
                     its largest face {face_gib:.1} GiB"
                ),
                format!(
                    "give a smaller --size or fewer --variables; the limits are {MAX_GRID_GIB} GiB \
                     for a block and {MAX_FACE_GIB} GiB for a face"
                ),
            ));
        }
        shapes.push(Shape { size, variables, ghost, layout });
    }
    shapes.sort_by_key(|shape| (shape.count(), shape.size));
    shapes.dedup_by_key(|shape| shape.size);
    Ok(shapes)
}

/// That of an exchange. A ping-pong has none.
pub fn process_grid(settings: &Settings, ranks: u32) -> Result<Option<[u32; 3]>, Problem> {
    let misplaced = |option: &str, mode: Mode| {
        let mode = mode.name();
        let help = format!("give --mode {mode}, or leave out {option}");
        Err(Problem::new(format!("{option} belongs to the mode {mode}"), help))
    };
    let product = |sides: [u32; 3]| sides.map(u128::from).iter().product::<u128>();
    match (settings.mode, settings.process_grid) {
        (Mode::PingPong, Some(_)) => misplaced("--process-grid", Mode::Exchange),
        (Mode::PingPong, _) if settings.compute_sweeps > 0 => {
            misplaced("--compute", Mode::Exchange)
        }
        (Mode::PingPong, _) => Ok(None),
        _ if !settings.faces.is_empty() => misplaced("--face", Mode::PingPong),
        (_, Some(sides @ [x, y, z])) if product(sides) != ranks.into() => Err(Problem::new(
            format!("a process grid of {x}x{y}x{z} does not match the number of ranks, {ranks}"),
            "start as many ranks as it has, or leave out --process-grid",
        )),
        (_, sides) => Ok(Some(sides.unwrap_or_else(|| neighbours::process_grid(ranks)))),
    }
}

/// Whether a method is one for this memory at all.
fn applies(memory: Memory, method: Method) -> bool {
    match method {
        Method::Staged => memory.is_on_card(),
        Method::Shared => memory == Memory::Host,
        _ => true,
    }
}

/// Whether the ranks should try to share memory.
pub fn wants_rings(settings: &Settings) -> bool {
    settings.memories.contains(&Memory::Host) && chosen(&settings.methods).contains(&Method::Shared)
}

/// Why a method cannot move this memory here. `lack_of_rings` says what the rings would need.
fn obstacle(
    memory: Memory,
    method: Method,
    support: Support,
    lack_of_rings: Option<&Problem>,
) -> Option<Problem> {
    let needs_aware = memory.is_on_card() && !method.is_staged(memory);
    let (lack, help) = match support {
        _ if method == Method::Shared => lack_of_rings.map(|it| (&*it.what, &*it.help))?,
        Support::NoMpi if needs_aware || method == Method::Subarray => {
            ("MPI, and this process runs alone", "start it with `mpirun -n 2`")
        }
        Support::HostOnly if needs_aware => (
            "a GPU-aware MPI, and this one says that it is not",
            "give --method staged,pipelined, or use an MPI with its CUDA support built and turned on",
        ),
        Support::Unknown if needs_aware => (
            "a GPU-aware MPI, and this one has no way to say whether it is",
            "give --method staged,pipelined, or --assume-gpu-aware if you know that it is",
        ),
        _ => return None,
    };
    Some(Problem::new(format!("{} on {} memory needs {lack}", method.name(), memory.name()), help))
}

/// The methods for each memory. One that was not asked for by name is left out with a note.
pub fn methods(
    settings: &Settings,
    support: Support,
    lack_of_rings: Option<&Problem>,
    notes: &mut Vec<String>,
) -> Result<Vec<(Memory, Vec<Method>)>, Problem> {
    let mut plan = Vec::new();
    for memory in chosen(&settings.memories) {
        let mut methods = Vec::new();
        for method in chosen(&settings.methods).into_iter().filter(|&it| applies(memory, it)) {
            match obstacle(memory, method, support, lack_of_rings) {
                None => methods.push(method),
                Some(problem) if settings.methods.is_empty() => {
                    notes.push(format!("not measured: {problem}"));
                }
                Some(problem) => return Err(problem),
            }
        }
        if methods.is_empty() {
            return Err(Problem::new(
                format!("no --method that was given is one for {} memory", memory.name()),
                "staged is for device and managed memory, shared for host memory, and the others for all",
            ));
        }
        plan.push((memory, methods));
    }
    Ok(plan)
}

/// The pieces that a face of so many values travels in.
pub fn chunks(settings: &Settings, memory: Memory, method: Method, face_count: usize) -> usize {
    match method {
        Method::Pipelined => {}
        Method::Shared => return face_count.div_ceil(rings::CHUNK_VALUES),
        _ => return 1,
    }
    let chunk_bytes = if memory == Memory::Host { HOST_CHUNK_BYTES } else { GPU_CHUNK_BYTES };
    let usual = (8 * face_count / chunk_bytes).clamp(USUAL_CHUNKS[0], USUAL_CHUNKS[1]);
    // None is shorter than a cache line, unless the face is.
    settings.chunks.unwrap_or(usual).min(face_count / 8).max(1)
}

/// The values in the largest face.
pub fn largest_face(shape: &Shape) -> usize {
    Axis::ALL.iter().map(|&axis| shape.face_count(axis)).max().unwrap_or(0)
}

/// Memory that ranks share.
pub struct Room {
    pub place: String,
    pub ranks: u32,
    pub size_gib: f64,
}

/// Refuses a block that the host or the card has no room for.
pub fn check_room(
    settings: &Settings,
    shape: &Shape,
    memory: Memory,
    host: &Room,
    card: Option<&Room>,
) -> Result<(), Problem> {
    let grids = if settings.compute_sweeps > 0 { 2 } else { 1 };
    // The host has a copy of all that is on the card.
    let each_gib = (grids * shape.count() + BUFFERS * largest_face(shape)) as f64 * 8.0 / GIB;
    let rooms = [Some(host), card.filter(|_| memory.is_on_card())];
    for Room { place, ranks, size_gib } in rooms.into_iter().flatten() {
        let ([x, y, z], needed_gib) = (shape.size, each_gib * f64::from(*ranks));
        if needed_gib > *size_gib {
            return Err(Problem::new(
                format!(
                    "a block of {x}x{y}x{z} cells does not fit: {needed_gib:.2} GiB are needed on \
                     {place}, which has {size_gib:.2} GiB for {ranks} of the ranks"
                ),
                "give a smaller --size or fewer --variables, or spread the ranks further",
            ));
        }
    }
    Ok(())
}
