use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::value_parser;
use rankle_analysis::units::{bandwidth, counted, percent, seconds};
use rankle_workloads::hpcg::{self, Input, Kernel, Method, Outcome, Settings};
use rankle_workloads::{Error, Observer, Team};

use super::tasks::on_threads;
use super::values::{numbers, one_of, size};
use super::{Results, check_folder};
use crate::table::table;

const USUAL_INPUT: &str = "hpcg.dat";

/// Run the HPCG benchmark, with MPI and threads
///
/// It reads hpcg.dat if this folder has one. Options overrule that.
#[derive(clap::Args)]
pub struct Hpcg {
    /// A rank's points, in multiples of 8 [default: 104]
    #[arg(long, value_name = "N|XxYxZ", value_parser = size)]
    size: Option<[usize; 3]>,
    /// For how long to run; one set of iterations runs in any case [default: 60]
    #[arg(long, value_name = "S", allow_negative_numbers = true)]
    seconds: Option<f64>,
    /// How the smoother is threaded [default: reference on one thread, else block-multicolour]
    #[arg(long, value_parser = one_of(Method::ALL))]
    method: Option<Method>,
    /// A rank's threads [default: its share of the cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// The ranks along x, y and z [default: the nearest to a cube]
    #[arg(long, value_name = "XxYxZ", value_parser = numbers::<usize, 3, 'x'>)]
    process_grid: Option<[usize; 3]>,
    /// Read this in place of hpcg.dat
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Where to write the summary [default: HPCG-Benchmark_3.1_DATE_TIME.txt]
    #[arg(long, value_name = "FILE")]
    summary_out: Option<PathBuf>,
}

impl Hpcg {
    pub(super) fn run(
        self,
        json: bool,
        team: Team,
        observer: &mut dyn Observer,
    ) -> Result<Results, Error> {
        team.agree(
            self.summary_out
                .as_deref()
                .filter(|_| team.is_first())
                .map_or(Ok(()), |it| check_folder("--summary-out", it)),
        )?;
        let usual = Some(Path::new(USUAL_INPUT)).filter(|it| it.exists());
        let path = self.input.as_deref().or(usual);
        let input = Input::share(path, team)?;
        path.inspect(|path| observer.note(&format!("read {}", path.display())));
        let settings = Settings {
            size: self.size.or(input.map(|it| it.size)).unwrap_or([104; 3]),
            process_grid: self.process_grid.or(input.and_then(|it| it.process_grid)),
            method: self.method,
            threads: self.threads.map(usize::from),
            duration_s: self.seconds.or(input.and_then(|it| it.duration_s)).unwrap_or(60.0),
        };
        let outcome = hpcg::run(&settings, team, observer)?;
        if team.is_first() {
            observer.note(&write_summary(self.summary_out, &outcome));
        }
        Ok(Results::new(json, &outcome, lines, outcome.verified))
    }
}

/// Says how it went. If it fails, the results are still worth showing.
fn write_summary(path: Option<PathBuf>, outcome: &Outcome) -> String {
    let path = path.unwrap_or_else(|| {
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let stem = format!(
            "HPCG-Benchmark_3.1_{}",
            time.replace('T', "_").replace(':', "-").replace('Z', "")
        );
        let name = |number| {
            PathBuf::from(if number == 1 {
                format!("{stem}.txt")
            } else {
                format!("{stem}_{number}.txt")
            })
        };
        (1..).map(name).find(|it| !it.exists()).expect("some number is free")
    });
    match rankle_output::write(&path, outcome.summary().as_bytes()) {
        Ok(()) => format!("wrote {}", path.display()),
        Err(error) => format!("cannot write {}: {error}", path.display()),
    }
}

fn lines(outcome: &Outcome) -> Vec<String> {
    let method = Method::ALL.iter().find(|it| it.1 == outcome.method).map_or("", |it| it.0);
    let ([x, y, z], memory) = (outcome.size, outcome.memory_bandwidth_bytes_per_s);
    let mut lines = vec![
        format!(
            "solved    {x}x{y}x{z} points {}, smoothed by {method}",
            on_threads(outcome.threads, outcome.ranks)
        ),
        format!(
            "timed     {} of {} iterations in {}",
            counted(outcome.sets as u64, "set"),
            outcome.iterations,
            seconds(outcome.time_s)
        ),
    ];
    lines.extend(outcome.failures.iter().map(|failure| format!("FAILED    {failure}")));
    if outcome.verified {
        lines.push("verified  the product, the spectral and symmetry tests, convergence and reproducibility".into());
        lines.push(format!(
            "rating    {:.2} GFLOP/s ({:.2} before set-up and extra iterations are charged)",
            outcome.gflops, outcome.raw_gflops
        ));
    }
    lines.extend(outcome.unofficial.iter().map(|why| format!("          not official, as {why}")));
    lines.extend([
        format!("memory    {} are read by all threads together", bandwidth(memory)),
        String::new(),
    ]);
    let cells = |kernel: &Kernel| {
        vec![
            ("kernel", kernel.name.into()),
            ("time", seconds(kernel.time_s)),
            ("GFLOP/s", format!("{:.2}", kernel.operations / kernel.time_s / 1e9)),
            ("moved", bandwidth(kernel.bandwidth_bytes_per_s)),
            ("of memory", percent(kernel.bandwidth_bytes_per_s / memory)),
        ]
    };
    lines.extend(table(outcome.kernels.iter().map(cells), 1));
    if outcome.kernels.iter().any(|it| it.bandwidth_bytes_per_s > memory) {
        lines.push(
            "Over 100%, a kernel's data came from a cache, or it wrote while it read.".into(),
        );
    }
    lines
}
