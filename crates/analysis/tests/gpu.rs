//! Device times and the parts of exchanges, on built traces.

use rankle_analysis::figures::{Exchange, Figures, Gpu, SpanKind};
use rankle_analysis::{WindowChoice, analyse};
use rankle_trace::format::calls::RawAction;
use rankle_trace::{ActionKind, RankBuilder, TraceBuilder, ms, us};

const OUT: &str = "Memcpy DtoH (Device -> Pinned)";
const IN: &str = "Memcpy HtoD (Pinned -> Device)";

fn figures(run: TraceBuilder, window: WindowChoice) -> Figures {
    analyse(&run.build(), window, |_| {}).unwrap()
}

fn gpu(run: TraceBuilder) -> Gpu {
    figures(run, WindowChoice::Mpi).gpu.unwrap()
}

/// Ten steps on two ranks, with 3 ms for each message.
fn pair(step: impl Fn(u32, RankBuilder) -> RankBuilder) -> TraceBuilder {
    TraceBuilder::new(2).latency(ms(3)).each_rank(|rank, r| r.repeat(10, |r| step(1 - rank, r)))
}

/// The count, and the microseconds of each part of one exchange.
fn parts(it: &Exchange) -> (u64, [u64; 4]) {
    let each_us = |time_s: f64| (time_s * 1e6 / it.count as f64).round() as u64;
    (it.count, [it.pack_s, it.copy_s, it.network_s, it.unpack_s].map(each_us))
}

fn all_parts(run: TraceBuilder) -> Vec<(u64, [u64; 4])> {
    gpu(run).exchanges.iter().map(parts).collect()
}

fn request(kind: ActionKind, peer: u32, bytes: u64, request: u64) -> RawAction {
    RawAction {
        comm: RankBuilder::WORLD,
        peer: peer as i32,
        tag: 0,
        bytes,
        request,
        ..RawAction::new(kind)
    }
}

#[test]
fn the_efficiencies_count_overlapping_kernels_once() {
    let run = TraceBuilder::new(2)
        .rank(0, |r| {
            let r = r.launch("GPU 0 stream 8", "b", ms(2)..ms(6), None).kernel("a", ms(4));
            r.compute(ms(2)).copy(OUT, ms(2), 1).compute(ms(2))
        })
        .rank(1, |r| r.kernel("a", ms(3)).kernel("ncclDevKernel_AllReduce", ms(4)));
    let found = gpu(run);
    let it = &found.efficiency;
    let percents = [it.parallel, it.load_balance, it.communication, it.orchestration];
    assert_eq!(percents.map(|it| (it.unwrap() * 100.0).round()), [45.0, 75.0, 75.0, 80.0]);
    assert_eq!(found.exchanges.iter().map(parts).collect::<Vec<_>>(), [(1, [0, 0, 4000, 0])]);
}

#[test]
fn device_times_equal_a_count_of_every_microsecond() {
    const TRACKS: [&str; 4] =
        ["GPU 0 stream 1", "GPU 0 stream 2", "GPU 1 stream 3", "GPU 1 stream 4"];
    let mut seed = 88_172_645_463_325_252_u64;
    let mut random = |below: u64| {
        seed ^= seed << 13;
        seed ^= seed >> 7;
        seed ^= seed << 17;
        seed % below
    };
    // So many that they fill several blocks, in no order.
    let work = Vec::from_iter(
        (0..20_000).map(|_| (random(4) as usize, random(3) == 0, random(200_000), random(30))),
    );
    let launch =
        |r: RankBuilder, &(track, is_copy, start_us, length_us): &(usize, bool, u64, u64)| {
            r.launch(
                TRACKS[track],
                if is_copy { IN } else { "k" },
                us(start_us)..us(start_us + length_us),
                None,
            )
        };
    let run = TraceBuilder::new(1).rank(0, |r| work.iter().fold(r, launch).compute(ms(201)));
    let found = figures(run, "0.05:0.15".parse().unwrap()).gpu.unwrap();
    assert_eq!(found.devices.len(), 2);
    for device in found.devices {
        let mut covered = [[false; 2]; 201_000].to_vec();
        for &(_, is_copy, start_us, length_us) in
            work.iter().filter(|it| it.0 / 2 == device.device as usize)
        {
            for moment in &mut covered[start_us as usize..(start_us + length_us) as usize] {
                *moment = [moment[0] || !is_copy, true];
            }
        }
        let counted = [0, 1].map(|at| covered[50_000..150_000].iter().filter(|it| it[at]).count());
        assert_eq!(
            [device.kernel_s, device.active_s].map(|it| (it * 1e6).round() as usize),
            counted
        );
    }
}

#[test]
fn a_staged_exchange_has_four_parts() {
    let run = pair(|peer, r| {
        let r = r.kernel("step", ms(9)).kernel("pack", us(100)).copy(OUT, us(500), 800);
        r.send(peer, 800).recv(peer, 800).copy(IN, us(600), 800).kernel("unpack", us(200))
    });
    let found = figures(run, WindowChoice::Mpi);
    let gpu = found.gpu.unwrap();
    assert_eq!(Vec::from_iter(gpu.exchanges.iter().map(parts)), [(20, [100, 1100, 3000, 200])]);
    assert_eq!((gpu.devices[0].idle_s * 1e3).round(), 30.0);
    assert_eq!(gpu.devices[0].idle_in_mpi_s, 0.03);
    let rows = &found.charts.timeline.unwrap().lanes[1].gpu;
    let rows = Vec::from_iter(rows.iter().map(|row| (row.kind, row.spans.code.len())));
    assert_eq!(rows, [(SpanKind::Kernel, 30), (SpanKind::GpuCopy, 20)]);
}

#[test]
fn each_direction_and_each_reduction_is_an_exchange_of_its_own() {
    let run = pair(|peer, r| {
        let face = |r: RankBuilder, line, copy_us| {
            let r = r.at(line).copy(OUT, us(copy_us), 800).send(peer, 800).recv(peer, 800);
            r.copy(IN, us(copy_us), 800)
        };
        face(face(r, 1, 500), 2, 200).kernel("norm", ms(1)).copy(OUT, us(10), 8).allreduce(8)
    });
    let expected = [1000, 400, 10].map(|copy_us| (20, [0, copy_us, 3000, 0]));
    assert_eq!(all_parts(run), expected);
}

#[test]
fn copies_with_another_purpose_are_no_part() {
    let snapshot = pair(|_, r| r.kernel("step", ms(9)).copy(OUT, ms(5), 1 << 28).allreduce(8));
    let host_solver = pair(|peer, r| {
        let r = r.copy(OUT, ms(1), 8000).compute(ms(50)).send(peer, 800).recv(peer, 800);
        r.kernel("step", ms(9)).copy(IN, ms(1), 8000)
    });
    assert_eq!([snapshot, host_solver].map(all_parts), [[], []]);
}

#[test]
fn a_whole_field_that_is_copied_for_one_face_is_a_part() {
    let run = pair(|peer, r| {
        let r = r.kernel("step", ms(9)).copy(OUT, ms(2), 80_000).compute(ms(1));
        r.send(peer, 800).recv(peer, 800).compute(ms(1)).copy(IN, ms(2), 80_000)
    });
    assert_eq!(all_parts(run), [(20, [0, 4000, 3000, 0])]);
}

#[test]
fn a_range_can_say_that_its_kernels_pack() {
    let run = pair(|peer, r| {
        let r = r.kernel("step", ms(9)).launch("NVTX thread 1", "Pack halo", 0..us(150), None);
        r.compute(us(10))
            .kernel("lambda", us(140))
            .with_device_memory(true)
            .send(peer, 8)
            .recv(peer, 8)
    });
    assert_eq!(all_parts(run), [(20, [140, 0, 3000, 0])]);
}

#[test]
fn the_copies_of_a_gpu_aware_mpi_are_taken_out_of_its_time() {
    let run = pair(|peer, r| {
        let r = r.kernel("step", ms(90)).with_device_memory(true);
        let r = r.call("MPI_Irecv", 0, [request(ActionKind::PostReceive, peer, 0, 1)]);
        let r = r.call("MPI_Isend", 0, [request(ActionKind::Send, peer, 800, 2)]);
        let r =
            r.launch(RankBuilder::STREAM, OUT, ms(1)..ms(9), Some(800)).with_device_memory(false);
        let ends =
            [request(ActionKind::Receive, peer, 800, 1), request(ActionKind::Complete, peer, 0, 2)];
        r.call("MPI_Waitall", ms(10), ends)
    });
    let found = figures(run, WindowChoice::Mpi);
    assert!(found.findings.iter().all(|it| it.id != "gpu-staging"));
    let gpu = found.gpu.unwrap();
    assert_eq!(
        (parts(&gpu.exchanges[0]), gpu.exchanges[0].device_memory),
        ((20, [0, 8000, 2000, 0]), true)
    );
    assert_eq!(Vec::from_iter(gpu.device_memory_calls.iter().map(|it| it.count)), [20, 20]);
}

#[test]
fn kernels_that_were_queued_before_a_range_do_not_pack() {
    let run = pair(|peer, r| {
        let r = r.launch("NVTX thread 1", "pack", us(10)..us(9150), None);
        let r = r.repeat(3, |r| r.kernel("step", ms(3))).kernel("lambda", us(140));
        r.compute(us(20)).with_device_memory(true).send(peer, 8).recv(peer, 8)
    });
    assert_eq!(all_parts(run), [(20, [140, 0, 3000, 0])]);
}

#[test]
fn the_copies_within_a_collective_on_device_memory_are_its_own() {
    let run = pair(|peer, r| {
        let r = r.kernel("step", ms(9)).with_device_memory(true).send(peer, 8).recv(peer, 8);
        r.launch(RankBuilder::STREAM, OUT, ms(1)..ms(2), Some(8)).allreduce(8)
    });
    let mut found = all_parts(run);
    found.sort_unstable();
    assert_eq!(found, [(20, [0, 0, 3000, 0]), (20, [0, 1000, 2000, 0])]);
}
