//! Names the best method.

use super::{Best, Measurement, Memory, Method, Named};

/// Closer than this, a second run may well reverse the order.
const CLEAR_RATIO: f64 = 1.05;

/// The measurements that differ only in their method.
fn is_same_case(a: &Measurement, b: &Measurement) -> bool {
    (a.memory, a.face, a.size) == (b.memory, b.face, b.size)
}

/// Compute is the same for all methods, and would only add its noise.
fn moving_s(result: &Measurement) -> f64 {
    result.size_bytes as f64 / result.bandwidth_bytes_per_s
}

/// Marks the fastest right method of each case. The results must be in the outcome's order.
pub fn mark_best(results: &mut [Measurement]) {
    for case in results.chunk_by_mut(is_same_case) {
        let right = case.iter_mut().filter(|it| it.verified);
        if let Some(best) = right.min_by(|a, b| moving_s(a).total_cmp(&moving_s(b))) {
            best.is_best = true;
        }
    }
}

pub fn best(results: &[Measurement]) -> Vec<Best> {
    let of_memory = |results: &[Measurement]| {
        let mean_s = |&method: &Method| {
            let own = Vec::from_iter(results.iter().filter(|it| it.method == method));
            let logs = own.iter().map(|it| moving_s(it).ln());
            let is_right = !own.is_empty() && own.iter().all(|it| it.verified);
            is_right.then(|| (method, (logs.sum::<f64>() / own.len() as f64).exp()))
        };
        let mut means_s = Vec::from_iter(Method::ALL.iter().filter_map(mean_s));
        means_s.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (&(method, least_s), others) = means_s.split_first()?;
        let others = others.iter().map(|&(other, mean_s)| (other, mean_s / least_s)).collect();
        Some(Best { memory: results[0].memory, method, others })
    };
    results.chunk_by(|a, b| a.memory == b.memory).filter_map(of_memory).collect()
}

/// A sentence for each memory, and one more where another method clearly wins a case.
pub fn summary(results: &[Measurement], best: &[Best]) -> Vec<String> {
    let of_memory = |Best { memory, method, others }: &Best| {
        let (lead, name) = (format!("On {} memory", memory.name()), method.name());
        let compared = others.iter().map(|&(other, ratio)| match ratio < CLEAR_RATIO {
            true => format!("level with {}", other.name()),
            false => format!("{ratio:.2} times as fast as {}", other.name()),
        });
        let sentence = match others.is_empty() {
            true => format!("{lead}, {name} has no other method to compare with."),
            false => {
                format!(
                    "{lead} the best method is {name}: {}.",
                    Vec::from_iter(compared).join(", ")
                )
            }
        };
        [Some(sentence), exception(results, *memory, *method)]
    };
    best.iter().flat_map(of_memory).flatten().collect()
}

/// The case that the best method loses by most, if it loses beyond the spread.
fn exception(results: &[Measurement], memory: Memory, method: Method) -> Option<String> {
    let cases = results.chunk_by(is_same_case).filter(|case| case[0].memory == memory);
    let losses = cases.filter_map(|case| {
        let winner = case.iter().find(|it| it.is_best)?;
        let loser = case.iter().find(|it| it.method == method)?;
        let ratio = moving_s(loser) / moving_s(winner);
        let is_clear = winner.time.upper_quartile_s < loser.time.lower_quartile_s;
        (is_clear && ratio >= CLEAR_RATIO).then_some((winner, ratio))
    });
    let (winner, ratio) = losses.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let (name, method, [x, y, z]) = (winner.method.name(), method.name(), winner.size);
    let face = winner.face.map(|it| format!("on the {} face ", it.name())).unwrap_or_default();
    Some(format!("But {face}at {x}x{y}x{z}, {name} is {ratio:.2} times as fast as {method}."))
}

#[cfg(test)]
mod tests {
    use super::super::{Axis, Spread, Stages};
    use super::*;

    fn measured(cells: usize, method: Method, time_s: f64, verified: bool) -> Measurement {
        let [pack, to_host, network, to_device, unpack, compute] = [None; 6];
        Measurement {
            size: [cells; 3],
            memory: Memory::Host,
            face: Some(Axis::X),
            method,
            verified,
            is_best: false,
            size_bytes: 8,
            run_bytes: None,
            chunks: 1,
            time: Spread::of([time_s].into_iter()),
            stages: Stages { pack, to_host, network, to_device, unpack, compute },
            bandwidth_bytes_per_s: 8.0 / time_s,
            loop_s: time_s,
        }
    }

    #[test]
    fn the_best_is_the_fastest_right_method_over_all_sizes() {
        let mut results = [
            measured(8, Method::Subarray, 1.0, true),
            measured(8, Method::Packed, 2.0, true),
            measured(8, Method::Pipelined, 0.1, false),
            measured(64, Method::Subarray, 80.0, true),
            measured(64, Method::Packed, 10.0, true),
            measured(64, Method::Pipelined, 20.0, true),
        ];
        mark_best(&mut results);
        assert_eq!(results.each_ref().map(|it| u8::from(it.is_best)), [1, 0, 0, 0, 1, 0]);
        let expected = [
            "On host memory the best method is packed: 2.00 times as fast as subarray.",
            "But on the x face at 8x8x8, subarray is 2.00 times as fast as packed.",
        ];
        assert_eq!(summary(&results, &best(&results)), expected);
    }
}
