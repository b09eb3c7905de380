//! What can be told of a graph's counts, and of the work, before counting.

use super::Graph;
use crate::{Observer, Problem, Team};

/// Trees of four vertices on one rank, above which counting takes minutes.
const SLOW_TREES: f64 = 1e9;
/// The same, above which it can take an hour.
const MOST_TREES: f64 = 2e10;

/// For each vertex, at index `k`: at least as many as the connected sets of `k + 1` vertices that
/// hold it. Each such set has a spanning tree, and this counts the trees that may repeat vertices.
pub fn set_bounds(graph: &Graph) -> Vec<[f32; 5]> {
    let mut bounds = vec![[1.0, 0.0, 0.0, 0.0, 0.0]; graph.vertex_count() as usize];
    // A vertex's trees are the product over its neighbours of (1 + x · their trees). Pass k settles
    // the coefficient of x^k, which needs only the lower ones.
    for _ in 1..5 {
        for vertex in 0..graph.vertex_count() {
            let mut product = [1.0_f64, 0.0, 0.0, 0.0, 0.0];
            for &neighbour in graph.neighbours(vertex) {
                let branch: [f32; 5] = bounds[neighbour as usize];
                for k in (1..5).rev() {
                    product[k] +=
                        (0..k).map(|j| product[j] * branch[k - 1 - j] as f64).sum::<f64>();
                }
            }
            bounds[vertex as usize] = product.map(|it| it as f32);
        }
    }
    bounds
}

/// No count exceeds this, rounding included.
pub fn count_bound(bounds: &[[f32; 5]]) -> f64 {
    bounds.as_flattened().iter().copied().fold(0.0, f32::max) as f64 * 1.01
}

/// Warns of a long count, and refuses a very long one if `limited`.
pub fn check_work(
    graph: &Graph,
    team: Team,
    limited: bool,
    observer: &mut dyn Observer,
) -> Result<(), Problem> {
    let degree = |vertex| graph.degree(vertex) as f64;
    let degrees = || (0..graph.vertex_count()).map(degree);
    let stars = |degree: f64| degree * (degree - 1.0) * (degree - 2.0) / 6.0;
    let paths = graph.edges().map(|[a, b]| (degree(a) - 1.0) * (degree(b) - 1.0));
    let trees = degrees().map(stars).chain(paths).sum::<f64>();
    let largest = degrees().fold(0.0, f64::max);
    // One rank does all the work of a root.
    let per_rank = (trees / team.size() as f64).max(stars(largest));
    let size = format!(
        "a rank has up to {per_rank:.1e} trees of four vertices to visit (the largest degree is {largest})"
    );
    if limited && per_rank > MOST_TREES {
        return Err(Problem::new(
            format!(
                "counting could take an hour or more: {size}, and the limit is {MOST_TREES:.0e}"
            ),
            "remove the largest hubs, or pass --no-limit",
        ));
    }
    if per_rank > SLOW_TREES {
        observer.note(&format!("counting may take minutes or more: {size}"));
    }
    Ok(())
}

/// Refuses a graph whose counts would not fit this host, before anything of that size is allocated.
pub fn check_memory(vertex_count: u32, team: Team) -> Result<(), Problem> {
    let total_gib = crate::host::memory_gib();
    // Every rank has the graph and its bounds, and a share of the counts.
    let vertex_bytes = 50.0 + (4 * super::ORBITS) as f64 / team.size() as f64;
    let needed_gib = vertex_count as f64 * vertex_bytes / (1 << 30) as f64;
    if needed_gib > total_gib {
        return Err(Problem::new(
            format!(
                "{vertex_count} vertices need {needed_gib:.0} GiB on each rank, and this host has {total_gib:.0} GiB"
            ),
            "use a smaller graph, or more hosts",
        ));
    }
    Ok(())
}
