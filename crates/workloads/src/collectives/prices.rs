//! What the model expects of each way to run a collective.

use rankle_topology::multilevel::{Algorithm, Hierarchy, Model};
use rankle_topology::{Level, Topology};

use super::data::Case;
use super::{Comparison, traffic};

/// All ranks, as one algorithm sees them.
struct View {
    hierarchy: Hierarchy,
    /// With typical links, by which the engine chooses.
    chooser: Model,
    prices: Model,
}

pub(super) struct Prices<'a> {
    topology: &'a Topology,
    links: Vec<Level>,
    two_level: View,
    multilevel: View,
}

impl<'a> Prices<'a> {
    /// There are at least two ranks. `links` are as [`Topology::typical_links`] gives them.
    pub fn new(topology: &'a Topology, links: Vec<Level>) -> Self {
        let ranks = Vec::from_iter(0..topology.ranks());
        let view = |hierarchy| View {
            chooser: Model::new(topology, &hierarchy, &topology.typical_links(), true),
            prices: Model::new(topology, &hierarchy, &links, true),
            hierarchy,
        };
        let two_level = view(Hierarchy::of_nodes(topology, &ranks));
        let multilevel = view(Hierarchy::of(topology, &ranks));
        Self { topology, links, two_level, multilevel }
    }

    /// Without a measurement.
    pub fn comparison(&self, case: &Case) -> Comparison {
        let (collective, size_bytes) = (case.collective, case.size_bytes());
        let flat_ns = self.multilevel.prices.native_ns(collective, size_bytes);
        let method =
            |view: &View, algorithm| view.chooser.choose(collective, size_bytes, algorithm);
        let two_level_ns = method(&self.two_level, Algorithm::TwoLevel).map(|method| {
            let View { hierarchy, prices, .. } = &self.two_level;
            // Its own model is as blind to the slow links as it is.
            let outer_ns = traffic::outer_ns(self.topology, &self.links, hierarchy, case, &method);
            prices.time_ns(collective, size_bytes, &method).max(outer_ns)
        });
        let multilevel_ns = method(&self.multilevel, Algorithm::Multilevel)
            .map(|method| self.multilevel.prices.time_ns(collective, size_bytes, &method));
        let times_ns = [None, two_level_ns, multilevel_ns].map(|it| it.unwrap_or(flat_ns));
        Comparison {
            collective: case.name,
            size_bytes,
            measured_s: None,
            predicted_s: times_ns.map(|it| it / 1e9).into(),
        }
    }
}
