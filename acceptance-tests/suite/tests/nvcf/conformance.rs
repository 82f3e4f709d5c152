//! NVIDIA publishes the schemas of some replies, under the administrators' routes, and none of requests.

use gpufleet_fakes::Exchange;
use gpufleet_suite::{Conformance, KnownDeviation};

const FUNCTION_DEVIATIONS: [KnownDeviation; 2] = [
    KnownDeviation {
        fragments: &["undeclared field 'llmInvocationConfig'"],
        because: "The document is older than the field, which the server's FunctionDto has.",
    },
    KnownDeviation {
        fragments: &["undeclared field 'preferredOrder'"],
        because: "The server hides the field from its document, and returns it all the same.",
    },
];

const CLUSTER_DEVIATIONS: [KnownDeviation; 2] = [
    KnownDeviation {
        fragments: &["undeclared field 'oAuthClientId'"],
        because: "The document lacks the field, which the server's GetClusterResponse has.",
    },
    KnownDeviation {
        fragments: &["but got null"],
        because: "The cluster API writes unset fields as nulls, and its document marks none as nullable.",
    },
];

pub fn check_replies(log: &[Exchange]) {
    let successes: Vec<_> = log.iter().filter(|it| it.status == 200 && !it.injected).collect();
    let function_replies =
        successes.iter().filter(|it| !it.path.contains("/authorizations/")).filter_map(|it| {
            let envelopes = [
                ("function", "FunctionResponse"),
                ("functions", "ListFunctionsResponse"),
                ("deployment", "DeploymentResponse"),
            ];
            envelopes
                .into_iter()
                .find(|(key, _)| it.reply.get(key).is_some())
                .map(|(_, schema)| (schema, &it.reply))
        });
    check("nvcf/nvcf-openapi.yaml", function_replies.collect(), &FUNCTION_DEVIATIONS);

    let listed = successes
        .iter()
        .filter(|it| it.is("GET", "/clusters"))
        .flat_map(|it| it.reply.as_array().unwrap());
    let clusters =
        listed.chain(successes.iter().filter(|it| it.is("GET", "/clusters/*")).map(|it| &it.reply));
    check(
        "nvcf/sis-openapi.yaml",
        clusters.map(|it| ("GetClusterResponse", it)).collect(),
        &CLUSTER_DEVIATIONS,
    );
}

fn check(document: &str, replies: Vec<(&str, &serde_json::Value)>, deviations: &[KnownDeviation]) {
    if !replies.is_empty()
        && let Some(mut check) = Conformance::to(document)
    {
        for (schema, reply) in replies {
            check.value(schema, &format!("/components/schemas/{schema}"), reply);
        }
        check.assert_only(deviations);
    }
}
