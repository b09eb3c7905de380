//! The model's figures for a job of 100,000 ranks. Nothing of that size is run.

use rankle_topology::{Level, Topology};
use serde::Serialize;

use super::data::Case;
use super::prices::Prices;
use super::{Comparison, Link};

const SITES: u32 = 2;
const RACKS_PER_SITE: u32 = 25;
const NODES_PER_RACK: u32 = 20;
const RANKS_PER_NODE: u32 = 100;
pub(super) const RANKS: u32 = SITES * RACKS_PER_SITE * NODES_PER_RACK * RANKS_PER_NODE;

/// What the model expects on an assumed layout.
#[derive(Debug, Serialize)]
pub struct Projection {
    /// Those of the assumed job.
    pub ranks: u32,
    /// In words.
    pub layout: String,
    /// Outermost first.
    pub links: Vec<Link>,
    /// Without measurements.
    pub results: Vec<Comparison>,
}

impl Projection {
    /// `known` has the links at some levels of the job that ran, outermost first.
    pub(super) fn new(cases: &[Case], job: &Topology, known: &[(usize, Level)]) -> Self {
        let layout = format!(
            "{SITES} sites of {RACKS_PER_SITE} racks of {NODES_PER_RACK} nodes with {RANKS_PER_NODE} ranks each, filled in order"
        );
        let mut projection = Self { ranks: RANKS, layout, links: vec![], results: vec![] };
        if cases.is_empty() {
            return projection;
        }
        let names = [Topology::SITE, "rack", Level::NODE, "rank"];
        let nodes = (0..RANKS).map(|rank| rank / RANKS_PER_NODE);
        let paths = nodes.map(|it| [it / NODES_PER_RACK / RACKS_PER_SITE, it / NODES_PER_RACK, it]);
        let topology = Topology::new(names[..3].iter().map(|&it| it.into()).collect(), paths);

        let (outer, inner) = known.split_at(known.partition_point(|it| it.0 <= job.node_level()));
        let (far, near) = outer.split_at(outer.partition_point(|it| job.is_far(it.0)));
        let own = [far.first(), near.first(), near.last(), inner.first()];
        let mut links = topology.typical_links();
        for ((name, link), own) in names.iter().zip(&mut links).zip(own) {
            own.inspect(|(_, own)| {
                *link = Level { links: own.links.max(link.links), ..own.clone() }
            });
            projection.links.push(Link::new(name, link, own.is_none()));
        }
        let prices = Prices::new(&topology, links);
        projection.results.extend(cases.iter().map(|case| prices.comparison(case)));
        projection
    }
}
