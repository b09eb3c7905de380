//! How often noise is taken for change, by seeded simulation.

use rankle_analysis::figures::Figures;

use super::*;

/// SplitMix64, and the Box–Muller transform.
struct Random(u64);

impl Random {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.uniform()).ln()).sqrt();
        radius * (std::f64::consts::TAU * self.uniform()).cos()
    }
}

fn lasting(run_s: f64) -> NamedRun {
    let mut figures = Figures { ranks: 1, complete: true, ..Figures::default() };
    figures.window.duration_s = run_s;
    NamedRun { name: "run".into(), figures, failure: None }
}

fn iterating(duration_s: Vec<f64>) -> NamedRun {
    let mut run = lasting(duration_s.iter().sum());
    run.figures.iterations.count = Some(duration_s.len() as u64);
    run.figures.iterations.duration_s = duration_s;
    run
}

fn share_of_changes(trials: u32, mut sides: impl FnMut() -> [Vec<NamedRun>; 2]) -> f64 {
    let changes = (0..trials).filter(|_| {
        let [before, after] = sides();
        gated(&before, &after, 0.05).unwrap().verdict != Verdict::Noise
    });
    changes.count() as f64 / f64::from(trials)
}

#[test]
fn repeats_get_welchs_interval() {
    // The variances are 1 and 4, so the error is √(5/3), with 50/17 degrees of freedom.
    let diff = gated(&[9.0, 10.0, 11.0].map(lasting), &[13.0, 15.0, 17.0].map(lasting), 0.05);
    let [low, high] = diff.unwrap().run_time_s.interval.unwrap();
    assert_near(Some((low + high) / 2.0), 5.0);
    assert!(((high - 5.0) / (5.0_f64 / 3.0).sqrt() - 3.219).abs() < 1e-3, "{high}");
}

#[test]
fn repeats_raise_a_false_alarm_in_one_comparison_of_twenty() {
    let mut random = Random(1);
    for shape in [[(3, 0.03), (3, 0.03)], [(5, 0.01), (5, 0.05)], [(10, 0.02), (4, 0.04)]] {
        let share = share_of_changes(4000, || {
            shape.map(|(runs, deviation)| {
                (0..runs).map(|_| lasting(1.0 + deviation * random.normal())).collect()
            })
        });
        println!("{shape:?}: {share}");
        assert!((0.03..0.07).contains(&share), "{shape:?}: {share}");
    }
}

#[test]
fn one_run_against_repeats_borrows_their_scatter() {
    let mut random = Random(2);
    let share = share_of_changes(2000, || {
        [8, 1].map(|runs| (0..runs).map(|_| lasting(1.0 + 0.05 * random.normal())).collect())
    });
    println!("{share}");
    assert!((0.03..0.08).contains(&share), "{share}");
}

/// A run that grows threefold, has one step of 30 times the length, and differs by 1% from the next
/// run. Its iterations scatter by 5%, each much like the one before.
fn restless(random: &mut Random, count: usize, factor: f64) -> Vec<NamedRun> {
    let (level, mut drift) = (factor * (1.0 + 0.01 * random.normal()), random.normal());
    let durations_s = (0..count).map(|step| {
        drift = 0.8 * drift + 0.6 * random.normal();
        let planned_s = if step == 70 { 0.3 } else { 0.01 + 0.02 * step as f64 / count as f64 };
        planned_s * level * (1.0 + 0.05 * drift)
    });
    vec![iterating(durations_s.collect())]
}

#[test]
fn single_runs_tell_ten_percent_from_noise_despite_trends() {
    let mut random = Random(3);
    let [same, slower] = [1.0, 1.1].map(|factor| {
        share_of_changes(1000, || [1.0, factor].map(|it| restless(&mut random, 200, it)))
    });
    println!("{same} {slower}");
    assert!(same < 0.05 && slower > 0.9, "{same} {slower}");
}

#[test]
fn a_wide_interval_cannot_tell_and_ends_at_no_time() {
    let diff = gated(&[1.0, 3.0].map(lasting), &[0.5, 4.5].map(lasting), 0.05).unwrap();
    let start = "Cannot tell a change from noise: +25.0% (95% interval -100.0% to +";
    assert!(diff.summary[0].starts_with(start), "{:?}", diff.summary);
    assert_eq!(diff.run_time_s.interval.unwrap()[0], -2.0);
}

#[test]
fn time_counts_alike_in_one_iteration_or_spread_over_all() {
    let steady = || iterating(vec![0.01; 100]);
    for step in [0, 50, 99] {
        let mut stalled = vec![0.01; 100];
        stalled[step] += 0.1;
        let margin_s = 1.96 * 0.015 * 1.0_f64.hypot(1.1);
        let interval = diff(steady(), iterating(stalled)).run_time_s.interval;
        assert_near(interval.map(|it| it[0]), 0.1 - margin_s);
    }
    let diff = diff(steady(), iterating(vec![0.011; 100]));
    assert_eq!(diff.verdict, Verdict::Slower);
    assert!(diff.notes[0].contains("its iterations"));
}

#[test]
fn without_a_loop_the_floor_and_the_waits_for_a_core_decide() {
    let plain = diff(lasting(1.0), lasting(1.2));
    assert!(plain.notes[0].contains("no loop"));
    assert_near(plain.run_time_s.interval.map(|it| it[1]), 0.2 + 1.96 * 0.015 * 1.0_f64.hypot(1.2));
    let mut crowded = lasting(1.2);
    crowded.figures.trust.core_wait_share = Some(0.2 / 1.2);
    assert_eq!(diff(lasting(1.0), crowded.clone()).verdict, Verdict::Noise);
    assert_eq!(diff(crowded, lasting(1.32)).verdict, Verdict::Slower);
    let [before, after] = [1.0, 1.1].map(|run_s| {
        let mut run = lasting(run_s);
        run.figures.trust.core_wait_share = Some(0.75);
        run
    });
    assert_eq!(diff(before, after).verdict, Verdict::Noise);
    assert_eq!(diff(lasting(0.0001), lasting(0.0003)).verdict, Verdict::Noise);
}
