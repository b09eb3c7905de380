use clap::value_parser;
use rankle_analysis::units::{bandwidth, count, percent, seconds};
use rankle_workloads::conv::{self, ElementType, Outcome, Settings, Shape, Timed};
use rankle_workloads::{Error, Observer, Team};

use super::Results;
use super::values::one_of;
use crate::table::table;

/// Time direct convolutions on the CPU or a GPU, and check them against double precision
///
/// With no option for the shape it runs two cases: one 3x3 filter over a large image, and 64
/// channels into 64 at 56x56.
#[derive(clap::Args)]
pub struct Conv {
    /// Where to run
    #[arg(long, default_value = "cpu", value_parser = ["cpu", "gpu"])]
    device: String,
    /// The types of the input and the weights
    #[arg(long = "type", value_name = "TYPE,...", value_delimiter = ',', default_value = "f32,f16,i8", value_parser = one_of(ElementType::ALL.map(|it| (it.name(), it))))]
    types: Vec<ElementType>,
    /// The most threads on the CPU [default: this rank's share of the cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// For how long each case is repeated
    #[arg(long, value_name = "S", default_value_t = 0.5, allow_negative_numbers = true)]
    seconds: f64,
    #[command(flatten, next_help_heading = "Shape")]
    shape: Option<ShapeOptions>,
}

#[derive(clap::Args)]
struct ShapeOptions {
    /// The input's height and width [default: 1024x1024]
    #[arg(long, value_name = "HxW", value_parser = sides)]
    size: Option<[usize; 2]>,
    /// The input's channels [default: 1]
    #[arg(long, value_name = "N")]
    channels: Option<usize>,
    /// The images [default: 1]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// The filters, each of which makes a channel of the output [default: 1]
    #[arg(long, value_name = "N")]
    filters: Option<usize>,
    /// A filter's height and width [default: 3x3]
    #[arg(long, value_name = "HxW", value_parser = sides)]
    filter_size: Option<[usize; 2]>,
    /// The zeros on each side [default: those that keep the size]
    #[arg(long, value_name = "HxW", value_parser = sides)]
    padding: Option<[usize; 2]>,
}

fn sides(text: &str) -> Result<[usize; 2], &'static str> {
    let (height, width) = text.split_once('x').unwrap_or((text, text));
    let sides = height.trim().parse().ok().zip(width.trim().parse().ok());
    sides.map(Into::into).ok_or("give a height and a width, as in 5x7, or one number for both")
}

impl ShapeOptions {
    fn shape(self) -> Shape {
        let image =
            Shape::image(self.size.unwrap_or([1024; 2]), self.filter_size.unwrap_or([3; 2]));
        let same = image.padded();
        let [padding_height, padding_width] =
            self.padding.unwrap_or([same.padding_height, same.padding_width]);
        let [batch, channels, filters] =
            [self.batch, self.channels, self.filters].map(|number| number.unwrap_or(1));
        Shape { batch, channels, filters, padding_height, padding_width, ..image }
    }
}

impl Conv {
    pub(super) fn run(
        self,
        json: bool,
        team: Team,
        observer: &mut dyn Observer,
    ) -> Result<Results, Error> {
        let settings = Settings {
            shape: self.shape.map(ShapeOptions::shape),
            elements: ElementType::ALL.into_iter().filter(|it| self.types.contains(it)).collect(),
            uses_gpu: self.device == "gpu",
            threads: self.threads.map(usize::from),
            duration_s: self.seconds,
        };
        let outcome = conv::run(&settings, team, observer)?;
        Ok(Results::new(json, &outcome, lines, outcome.verified))
    }
}

/// Each column's heading and entry.
fn cells(timed: &Timed) -> Vec<(&'static str, String)> {
    let sizes = |sizes: [usize; 4]| sizes.map(|size| size.to_string()).join("x");
    let [low_s, high_s] = timed.time_quartiles_s;
    let mut cells = vec![
        ("input", sizes(timed.input)),
        ("weights", sizes(timed.weights)),
        ("kernel", timed.kernel.into()),
        ("type", timed.element.into()),
        ("time", seconds(timed.time_s)),
        ("spread", percent((high_s - low_s) / timed.time_s)),
        ("Gop/s", format!("{:.1}", timed.operations_per_s / 1e9)),
        ("memory", bandwidth(timed.bandwidth_bytes_per_s)),
    ];
    cells.extend(timed.threads.map(|threads| ("threads", threads.to_string())));
    let copy = timed.copy_bandwidth_bytes_per_s;
    cells.extend(copy.map(|copy| ("of a copy", percent(timed.bandwidth_bytes_per_s / copy))));
    if let Some(elements) = timed.elements_per_thread {
        let gain = timed.unmatched_time_s.map(|time_s| format!("{:.2}x", time_s / timed.time_s));
        cells.extend([("per thread", elements.to_string()), ("gain", gain.unwrap_or("-".into()))]);
    }
    cells
}

fn lines(outcome: &Outcome) -> Vec<String> {
    let place = outcome.gpu.as_deref().unwrap_or("the CPU");
    let ranks = match outcome.ranks {
        1 => String::new(),
        ranks => format!(", by each of {ranks} ranks; times are the slowest's"),
    };
    let mut lines = vec![format!("convolved  on {place}{ranks}")];
    lines.extend(outcome.failures.iter().map(|failure| format!("FAILED     {failure}")));
    if outcome.verified {
        let outputs = count(outcome.checked_outputs);
        lines.push(format!(
            "verified   {outputs} outputs of these and of odd shapes, against double precision"
        ));
    }
    lines.push(String::new());
    lines.extend(table(outcome.results.iter().map(cells), 4));
    lines
}
