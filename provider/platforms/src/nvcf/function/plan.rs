//! What is checked and decided about a function before it is applied.

use gpufleet_plugin::{Draft, Plan, Problem, Result};

use super::deploy::ERROR;
use super::deployment::{Deployment, Specification};
use super::secrets::{Secrets, require_values};
use super::template::{FunctionType, Template};
use super::{Function, Version};
use crate::nvcf::rules;

pub fn validate(config: &Draft<Function>) -> Result<()> {
    let problems =
        [nothing_to_run(config), rules::too_many(config, Version::TAGS, rules::MOST_TAGS)];
    Problem::all(
        problems.into_iter().flatten().chain(helm_problems(config)).chain(llm_problems(config)),
    )
}

fn nothing_to_run(config: &Draft<Function>) -> Option<Problem> {
    let has_no_models = config.known(Version::MODELS)?.is_empty();
    (has_no_models
        && config.is_null(Template::CONTAINER_IMAGE)
        && config.is_null(Template::HELM_CHART))
    .then(|| Problem::new("Missing attribute", "Set `container_image`, `helm_chart` or `models`."))
}

fn helm_problems(config: &Draft<Function>) -> Vec<Problem> {
    let mut problems = Vec::new();
    if config.is_set(Template::HELM_CHART)
        && config.known(Template::CONTAINER_ENVIRONMENT).is_some_and(|it| !it.is_empty())
    {
        let detail = "A Helm function has no container of its own. Pass values in a \
            specification's `configuration`.";
        problems.push(Problem::invalid(detail).at(Template::CONTAINER_ENVIRONMENT));
    }
    let deployment =
        config.given(Version::DEPLOYMENT).filter(|_| config.is_null(Template::HELM_CHART));
    for (index, it) in deployment.iter().flat_map(|it| it.specifications.iter().enumerate()) {
        let refusal = || Problem::invalid("Only a function with a `helm_chart` takes this.");
        let values = it.configuration.as_ref().map(|_| refusal().at(Specification::CONFIGURATION));
        let policy = it
            .helm_validation_policy
            .as_ref()
            .map(|_| refusal().at(Specification::HELM_VALIDATION_POLICY));
        let place = |problem: Problem| {
            problem.at(Deployment::SPECIFICATIONS.index(index)).at(Version::DEPLOYMENT)
        };
        problems.extend(values.into_iter().chain(policy).map(place));
    }
    problems
}

fn llm_problems(config: &Draft<Function>) -> Vec<Problem> {
    let Some(is_llm) = config.known(Template::FUNCTION_TYPE).map(|it| it == FunctionType::Llm)
    else {
        return Vec::new();
    };
    let models = config.known(Version::MODELS);
    let faults = models.iter().flatten().filter_map(|(name, model)| {
        Some(Problem::invalid(model.fault(is_llm)?).at(Version::MODELS.key(name)))
    });
    let mut problems: Vec<_> = faults.collect();
    if is_llm && models.is_some_and(|models| models.is_empty()) {
        problems.push(
            Problem::new("Missing attribute", "An `LLM` function needs `models`.")
                .at(Template::FUNCTION_TYPE),
        );
    }
    if !is_llm && config.is_set(Version::LLM_PRIORITY) {
        problems.push(
            Problem::invalid("This needs `function_type = \"LLM\"`.").at(Version::LLM_PRIORITY),
        );
    }
    problems
}

pub fn adjust(plan: &mut Plan<Function>) -> Result<()> {
    let secrets = plan.known(Function::SECRETS).unwrap_or_default();
    let Some(prior) = plan.prior().cloned() else {
        return require_values(&secrets, &Secrets::new());
    };

    if plan
        .known(Function::FUNCTION_ID)
        .is_none_or(|id| id.is_some_and(|id| id != prior.version.id))
    {
        plan.replace(Function::FUNCTION_ID);
    }
    // All versions of a function are LLMs, or none is.
    let was_llm = prior.version.template.function_type == FunctionType::Llm;
    if plan.known(Template::FUNCTION_TYPE).is_none_or(|it| (it == FunctionType::Llm) != was_llm) {
        plan.replace(Template::FUNCTION_TYPE);
    }

    match plan.whole().map(|planned| planned.needs_new_version(&prior)) {
        Some(false) => require_values(&secrets, &prior.secrets)?,
        Some(true) => {
            require_values(&secrets, &Secrets::new())?;
            plan.set_unknown(Version::VERSION_ID);
        }
        // Apply plans again, with every value known.
        None => plan.set_unknown(Version::VERSION_ID),
    }
    // A deployment in error stays so until it is made again.
    if prior.version.status.phase == ERROR {
        plan.set_unknown(Version::STATUS);
    }
    plan.set(Function::STALE_VERSION_IDS, &Default::default());
    Ok(())
}
