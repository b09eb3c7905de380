//! Fits one factor against the number of ranks.
//!
//! Each model makes the factor's inverse, its *cost*, a straight line in some function of the ranks,
//! so each is one least-squares fit. A few runs seldom tell the models apart. The prediction is the
//! best one's, and the interval covers all that the runs do not rule out.

use serde::Serialize;

use crate::diff::t_975;

/// The scatter that is assumed counts as so many runs.
const PRIOR_FREEDOM: f64 = 4.0;

/// How a cost grows with the number of ranks P.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Model {
    /// Not at all.
    Constant,
    /// As −1/P, and so up to a limit.
    Pipeline,
    /// As log P, like a collective.
    Logarithmic,
    /// As P.
    Amdahl,
}

impl Model {
    fn measure(self, ranks: f64) -> f64 {
        match self {
            Self::Constant => 0.0,
            Self::Pipeline => -1.0 / ranks,
            Self::Logarithmic => ranks.log2(),
            Self::Amdahl => ranks,
        }
    }
}

#[derive(Clone, Copy)]
struct Line {
    model: Model,
    centre: (f64, f64),
    slope: f64,
    /// The sum of the squared measures, from their mean.
    spread: f64,
    misfit: f64,
}

impl Line {
    fn through(points: &[(f64, f64)], model: Model, may_fall: bool) -> Self {
        let points =
            Vec::from_iter(points.iter().map(|&(ranks, cost)| (model.measure(ranks), cost)));
        let sum =
            |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|it| term(it.0, it.1)).sum::<f64>();
        let count = points.len() as f64;
        let centre = (sum(&|x, _| x) / count, sum(&|_, y| y) / count);
        let spread = sum(&|x, _| (x - centre.0).powi(2));
        let slope =
            if spread > 0.0 { sum(&|x, y| (x - centre.0) * (y - centre.1)) / spread } else { 0.0 };
        // A cost that kept falling would end below 0.
        let slope = if may_fall && model == Model::Pipeline { slope } else { slope.max(0.0) };
        let misfit = sum(&|x, y| (y - centre.1 - slope * (x - centre.0)).powi(2));
        Self { model, centre, slope, spread, misfit }
    }

    fn at(&self, ranks: f64) -> f64 {
        self.centre.1 + self.slope * (self.model.measure(ranks) - self.centre.0)
    }
}

/// A factor with the ends of its interval.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// The errors count as independent.
    pub fn product(factors: impl Iterator<Item = Self> + Clone) -> Self {
        let value: f64 = factors.clone().map(|it| it.value).product();
        let reach = |end: fn(&Self) -> f64| {
            factors.clone().map(|it| (end(&it) / it.value).ln().powi(2)).sum::<f64>().sqrt()
        };
        Self {
            value,
            low: value / reach(|it| it.low).exp(),
            high: value * reach(|it| it.high).exp(),
        }
    }
}

pub(super) struct Fit {
    best: Line,
    plausible: Vec<Line>,
    runs: f64,
    /// Of one run's cost, at 95%.
    margin: f64,
    least_cost: f64,
}

impl Fit {
    /// Takes ranks, in order, and factors. Runs are taken to scatter by `noise` unless they show otherwise.
    /// An efficiency is at most 1, and any other factor may rise.
    pub fn new(factors: &[(f64, f64)], noise: f64, is_efficiency: bool) -> Self {
        let points =
            Vec::from_iter(factors.iter().map(|&(ranks, factor)| (ranks, 1.0 / factor.max(1e-9))));
        let models = [Model::Constant, Model::Pipeline, Model::Logarithmic, Model::Amdahl];
        let lines = models.map(|model| Line::through(&points, model, !is_efficiency));
        let closest =
            lines.into_iter().min_by(|a, b| a.misfit.total_cmp(&b.misfit)).unwrap_or(lines[0]);
        let freedom = points.len() as f64 - 2.0 + PRIOR_FREEDOM;
        let variance =
            (closest.misfit + PRIOR_FREEDOM * (noise * closest.centre.1).powi(2)) / freedom;
        let margin = t_975(freedom) * variance.sqrt();
        let is_within = |line: &Line, slack: f64| line.misfit - closest.misfit <= slack;
        let lowest = points.iter().map(|it| it.1).fold(f64::INFINITY, f64::min);
        // Two parameters fit three sizes too easily for a close fit to vouch for its shape.
        let is_tested = points.chunk_by(|a, b| a.0 == b.0).count() > 3;
        let is_plausible =
            |line: &Line| is_within(line, margin * margin) || (!is_tested && line.slope != 0.0);
        Self {
            best: if is_within(&lines[0], variance) { lines[0] } else { closest },
            plausible: lines.into_iter().filter(is_plausible).collect(),
            runs: points.len() as f64,
            margin,
            least_cost: if is_efficiency { 1.0 } else { lowest / 2.0 },
        }
    }

    pub fn model(&self) -> Model {
        self.best.model
    }

    pub fn at(&self, ranks: f64) -> Estimate {
        let cost = self.best.at(ranks);
        let (mut least, mut most) = (cost, cost);
        for line in &self.plausible {
            let distance = line.model.measure(ranks) - line.centre.0;
            let lever = if line.spread > 0.0 { distance * distance / line.spread } else { 0.0 };
            let margin = self.margin * (1.0 + 1.0 / self.runs + lever).sqrt();
            // No line falls that could not have been fitted so.
            let floor =
                line.at(ranks).min(line.centre.1) - self.margin * (1.0 + 1.0 / self.runs).sqrt();
            least = least.min((line.at(ranks) - margin).max(floor));
            most = most.max(line.at(ranks) + margin);
        }
        let factor = |cost: f64| 1.0 / cost.max(self.least_cost);
        Estimate { value: factor(cost), low: factor(most), high: factor(least) }
    }
}
