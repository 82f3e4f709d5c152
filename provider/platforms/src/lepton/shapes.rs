//! `data.gpufleet_lepton_shapes`.

use std::collections::BTreeMap;

use gpufleet_plugin::{Attributes, Choice, Context, DataSource, Decimal, Result};

use super::{Lepton, api};
use crate::json::first_given;

/// The resource shapes that a DGX Cloud Lepton workspace offers. A shape is the size of one replica.
#[derive(Clone, Attributes)]
pub struct Shapes {
    /// The shapes, by the name that `resource_shape` takes.
    shapes: BTreeMap<String, Shape>,
}

#[derive(Clone, Attributes)]
pub struct Query {
    /// Only the shapes of this node group, by its name or its id.
    #[attribute(non_empty)]
    node_group: Option<String>,
    /// Only the shapes for this kind of workload. An endpoint is a `deployment`.
    purpose: Option<Purpose>,
}

#[derive(Clone, Copy, PartialEq, Choice)]
pub enum Purpose {
    Deployment,
    Job,
    Pod,
}

#[derive(Clone, Attributes)]
struct Shape {
    /// What Lepton's console says of it.
    description: Option<String>,
    /// Its CPU cores.
    cpu: Option<Decimal>,
    /// Its memory, in Lepton's own megabytes.
    memory_in_mb: u64,
    /// The card, if it has any.
    accelerator_type: Option<String>,
    /// How many cards it has.
    accelerator_num: Option<Decimal>,
    /// Its share of a card, if it has less than a whole one.
    accelerator_fraction: Option<Decimal>,
    /// The kinds of workload that can use it.
    purposes: Vec<String>,
}

impl From<api::ShapeSpec> for Shape {
    fn from(spec: api::ShapeSpec) -> Self {
        Self {
            description: first_given([&spec.description]),
            cpu: Decimal::from_f64(spec.cpu),
            memory_in_mb: spec.memory_in_mb,
            accelerator_type: first_given([&spec.accelerator_type]),
            accelerator_num: Decimal::from_f64(spec.accelerator_num),
            accelerator_fraction: Decimal::from_f64(spec.accelerator_fraction)
                .filter(|_| spec.accelerator_fraction > 0.0),
            purposes: spec.listable_in,
        }
    }
}

impl DataSource for Shapes {
    const TYPE_NAME: &str = "gpufleet_lepton_shapes";
    type Service = Lepton;
    type Query = Query;

    async fn read(query: Query, lepton: &Lepton, cx: &Context) -> Result<Self> {
        let group = match &query.node_group {
            Some(name) => Some(
                lepton
                    .groups(cx)
                    .await?
                    .find(name)
                    .map_err(|problem| problem.at(Query::NODE_GROUP))?,
            ),
            None => None,
        };
        let listed = lepton.shapes(group, query.purpose.as_ref().map(Purpose::as_str), cx).await?;
        Ok(Self {
            shapes: listed.into_iter().map(|shape| (shape.name(), shape.spec.into())).collect(),
        })
    }
}
