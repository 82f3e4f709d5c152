//! When NVCF adds and removes instances.

use std::time::Duration;

use gpufleet_plugin::{Attributes, Decimal, Draft, Problem, Result};
use serde::{Deserialize, Serialize};

use crate::nvcf::wire::iso_duration;

#[derive(Clone, Debug, PartialEq, Attributes, Serialize, Deserialize)]
pub struct Autoscaling {
    /// When to add instances.
    #[serde(rename = "scaleUpDetails", skip_serializing_if = "Option::is_none")]
    scale_up: Option<Rule>,
    /// When to remove instances.
    #[serde(rename = "scaleDownDetails", skip_serializing_if = "Option::is_none")]
    scale_down: Option<Rule>,
}

#[derive(Clone, Debug, PartialEq, Attributes, Serialize, Deserialize)]
struct Rule {
    /// The metric to watch, if not NVCF's own choice.
    #[attribute(non_empty)]
    #[serde(skip_serializing_if = "Option::is_none")]
    metric: Option<String>,
    /// The value of the metric at which to scale.
    #[attribute(range = 0..=2_147_483_647)]
    threshold: u32,
    /// What the number of instances is multiplied by: above 1 to scale up, between 0 and 1 to scale down.
    factor: Decimal,
    /// Scales only when the threshold has been passed for long enough.
    #[attribute(validate = Stickiness::validate)]
    #[serde(skip_serializing_if = "Option::is_none")]
    stickiness: Option<Stickiness>,
}

#[derive(Clone, Debug, PartialEq, Attributes, Serialize, Deserialize)]
struct Stickiness {
    /// How far back to look, up to an hour.
    #[serde(with = "iso_duration")]
    size: Duration,
    /// For how much of that time the threshold must have been passed.
    #[serde(with = "iso_duration")]
    threshold: Duration,
}

impl Autoscaling {
    pub fn validate(config: &Draft<Self>) -> Result<()> {
        if config.is_null(Self::SCALE_UP) && config.is_null(Self::SCALE_DOWN) {
            return Err(Problem::invalid(
                "Set `scale_up` or `scale_down`, or leave `autoscaling` out.",
            ));
        }
        let check = |field, is_in_range: fn(f32) -> bool, range: &str| {
            let factor = config.nested(field)?.known(Rule::FACTOR)?.to_string();
            // The server keeps a 32-bit float, and anything finer would show as drift for ever.
            let detail = match factor.parse::<f32>().ok().filter(|it| is_in_range(*it)) {
                None => format!("Give a factor {range}, not {factor}."),
                Some(kept) if kept.to_string() != factor => {
                    format!("NVCF would round this factor. Give {kept}.")
                }
                Some(_) => return None,
            };
            Some(Problem::invalid(detail).at(field.child(Rule::FACTOR)))
        };
        let up = check(Self::SCALE_UP, |it| it > 1.0 && it.is_finite(), "above 1");
        let down = check(Self::SCALE_DOWN, |it| it > 0.0 && it < 1.0, "between 0 and 1");
        Problem::all(up.into_iter().chain(down))
    }
}

impl Stickiness {
    fn validate(config: &Draft<Self>) -> Result<()> {
        match config.whole() {
            Some(it) if it.size > Duration::from_hours(1) => {
                Err(Problem::invalid("NVCF looks back at most an hour.").at(Self::SIZE))
            }
            Some(it) if it.threshold >= it.size => {
                Err(Problem::invalid("This must be shorter than `size`.").at(Self::THRESHOLD))
            }
            _ => Ok(()),
        }
    }
}
