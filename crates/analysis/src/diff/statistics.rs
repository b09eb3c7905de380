//! Welch's interval, and the variance of a series that has trends and autocorrelation.

use std::f64::consts::FRAC_PI_2;
use std::iter::Sum;

use crate::median;

/// A series is cut into so many batches, whose means are nearly independent.
const BATCHES: usize = 10;
/// Fewer values tell nothing of their variance.
const MIN_VALUES: usize = 4;
/// A deviation of more than so many times the median one is an event, not scatter. Of a normal
/// distribution that is four standard deviations.
const OUTLIER: f64 = 6.0;

/// A sum of independent variances, each of which is estimated.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Variance {
    pub value: f64,
    /// Σ value² / degrees of freedom, the denominator of the Welch–Satterthwaite equation.
    doubt: f64,
}

impl Variance {
    pub fn estimated(value: f64, freedom: f64) -> Self {
        Self { value, doubt: value * value / freedom }
    }

    pub fn known(value: f64) -> Self {
        Self { value, doubt: 0.0 }
    }

    /// That of the same quantity times `factor`.
    pub fn scaled(self, factor: f64) -> Self {
        Self { value: self.value * factor.powi(2), doubt: self.doubt * factor.powi(4) }
    }

    /// One of so many equal terms that add up to this.
    pub fn shared_by(self, terms: usize) -> Self {
        Self { value: self.value / terms as f64, doubt: self.doubt / terms as f64 }
    }

    /// Half the width of the 95% interval.
    pub fn margin(self) -> f64 {
        match self.value > 0.0 {
            true => t_975(self.value * self.value / self.doubt) * self.value.sqrt(),
            false => 0.0,
        }
    }
}

impl Sum for Variance {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), |sum, term| Self {
            value: sum.value + term.value,
            doubt: sum.doubt + term.doubt,
        })
    }
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// With n − 1, of two values or more.
pub(super) fn sample_variance(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64
}

/// The size beyond which one of these deviations is an outlier.
fn usual_limit(deviations: impl Iterator<Item = f64>) -> f64 {
    OUTLIER * median(deviations.map(f64::abs).collect())
}

/// The variance of a series' sum, from the steps between its batch means. A slow trend adds little
/// to those, unlike to their deviations from the mean. Outlying values are clipped and outlying
/// steps left out, or a change in a few iterations would be its own noise however large it is.
pub(super) fn variance_of_sum(series: &[f64]) -> Option<Variance> {
    if series.len() < MIN_VALUES {
        return None;
    }
    let centre = median(series.to_vec());
    let limit = usual_limit(series.iter().map(|value| value - centre));
    let series = Vec::from_iter(series.iter().map(|value| (value - centre).min(limit).max(-limit)));
    let batches = series.len().min(BATCHES);
    let edge = |batch: usize| batch * series.len() / batches;
    let means: Vec<_> = (0..batches).map(|it| mean(&series[edge(it)..edge(it + 1)])).collect();
    let steps = || means.windows(2).map(|pair| pair[1] - pair[0]);
    let limit = usual_limit(steps());
    let usual = Vec::from_iter(steps().filter(|step| step.abs() <= limit));
    let (squares, steps) = (usual.iter().map(|step| step * step).sum::<f64>(), usual.len() as f64);
    // Neighbouring steps share a batch, which costs about a third of the degrees of freedom.
    let freedom = 2.0 * steps * steps / (3.0 * steps - 1.0);
    let of_mean = Variance::estimated(squares / (2.0 * steps) / batches as f64, freedom);
    Some(of_mean.scaled(series.len() as f64))
}

/// The 97.5% quantile of Student's t. With t = √ν tan θ, the density of θ goes as cos^(ν−1) θ.
pub(crate) fn t_975(freedom: f64) -> f64 {
    const STEPS: usize = 512;
    let freedom = freedom.clamp(1.0, 1e6);
    let step = FRAC_PI_2.min(8.0 / freedom.sqrt()) / STEPS as f64;
    let weights: [f64; STEPS] =
        std::array::from_fn(|index| ((index as f64 + 0.5) * step).cos().powf(freedom - 1.0));
    let (mut left, mut steps) = (0.95 * weights.iter().sum::<f64>(), 0.0);
    for weight in weights {
        steps += (left / weight).min(1.0);
        left -= weight;
        if left <= 0.0 {
            break;
        }
    }
    freedom.sqrt() * (steps * step).tan()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quantile_is_that_of_the_tables() {
        let table = [
            (1.0, 12.706),
            (2.0, 4.303),
            (3.0, 3.182),
            (4.0, 2.776),
            (5.0, 2.571),
            (10.0, 2.228),
            (30.0, 2.042),
            (100.0, 1.984),
            (f64::INFINITY, 1.960),
        ];
        for (freedom, quantile) in table {
            assert!((t_975(freedom) - quantile).abs() < 6e-4, "{freedom}: {}", t_975(freedom));
        }
    }

    #[test]
    fn two_equal_variances_add_their_degrees_of_freedom() {
        let sum: Variance = [Variance::estimated(2.0, 5.0); 2].into_iter().sum();
        assert!((sum.margin() - 2.0 * 2.228).abs() < 2e-3);
    }
}
