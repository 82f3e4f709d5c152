//! Where the API document of 2.24 is known to differ from the servers.

use gpufleet_fakes::runai::{FakeRunai, Generation};
use gpufleet_suite::{Conformance, KnownDeviation};

const BOTH: &[KnownDeviation] = &[
    KnownDeviation {
        fragments: &["POST /api/v1/token request", "undeclared field"],
        because: "The document spells the keys clientID and appID. The guides and runapy do not.",
    },
    KnownDeviation {
        fragments: &["node-pools", "reply", "/label", "length must be >=1"],
        because: "The default pool has no label, and the server returns empty strings for it.",
    },
    KnownDeviation {
        fragments: &["DELETE /api/v1/org-unit/projects", "'deleteType'"],
        because: "The server's handler takes it, but marks it as internal.",
    },
    KnownDeviation {
        fragments: &["DELETE /api/v1/org-unit/projects", "'force'"],
        because: "The server's handler takes it too.",
    },
    KnownDeviation {
        fragments: &["DELETE /api/v1/clusters", "has no reply 404"],
        because: "Every handler answers so for a row that is missing.",
    },
    KnownDeviation {
        fragments: &["DELETE", "reply 400", "want object, but got string"],
        because: "These handlers refuse with a bare JSON string.",
    },
];

const ADDED_BY_3_0: &[KnownDeviation] = &[
    KnownDeviation { fragments: &["undeclared field 'rank'"], because: "It replaces `priority`." },
    KnownDeviation {
        fragments: &["cluster-install-info", "'bootstrapToken'"],
        because: "It replaces `clientSecret`.",
    },
    KnownDeviation {
        fragments: &["cluster-install-info", "missing properties 'clientSecret'"],
        because: "`bootstrapToken` replaces it.",
    },
    KnownDeviation {
        fragments: &["node-pools", "undeclared field 'description'"],
        because: "Pools gain a description.",
    },
    KnownDeviation {
        fragments: &["node-pools", "PodsPlacementStrategy'"],
        because: "Placement has a second form.",
    },
    KnownDeviation {
        fragments: &["node-pools", "undeclared field 'timeBasedFairShare'"],
        because: "Pools gain this setting.",
    },
    KnownDeviation {
        fragments: &["node-pools", "undeclared field 'numaAwareScheduling'"],
        because: "Pools gain this setting.",
    },
    KnownDeviation {
        fragments: &["reply", "undeclared field 'gpuMemoryPortion"],
        because: "A fraction is returned under a second name.",
    },
    KnownDeviation {
        fragments: &["access-rules", "/subjectType", "must be one of"],
        because: "`all-authenticated-users` is new.",
    },
    KnownDeviation {
        fragments: &["GET /api/v2/authorization/roles is not a route"],
        because: "It replaces the first version.",
    },
];

pub fn assert_conforms(fake: &FakeRunai) {
    let Some(mut check) = Conformance::to("runai/openapi-2.24-subset.json") else { return };
    let is_newer = fake.tenant().generation == Generation::V3_0;
    let mut log = fake.log();
    // How the provider learns that a server has only the first version of the route.
    log.retain(|it| !(it.status == 404 && it.is("GET", "/v2/authorization/roles")));
    check.exchanges("", &log);
    let newer = if is_newer { ADDED_BY_3_0 } else { &[] };
    let deviations = BOTH.iter().chain(newer).map(|deviation| KnownDeviation { ..*deviation });
    check.assert_only(&deviations.collect::<Vec<_>>());
}
