"""Drives the NVCF fake with NVIDIA's own client, and prints the outcome as JSON.

Usage: ngcsdk_witness.py read FUNCTION_ID VERSION_ID
       ngcsdk_witness.py make

NGC_CLI_API_URL, NGC_CLI_AUTH_URL, NGC_CLI_API_KEY and NGC_CLI_ORG name the fake.
"""

import json
import os
import sys
from typing import Any
from urllib.parse import urlsplit


def connect() -> Any:
    """The client's cloud function API. Pointed at nothing, the client would call NVIDIA."""
    for variable in ("NGC_CLI_API_URL", "NGC_CLI_AUTH_URL"):
        if urlsplit(os.environ.get(variable, "")).hostname != "127.0.0.1":
            sys.exit(f"{variable} must be the address of a fake on 127.0.0.1")
    os.environ["NGC_CLI_TRACE_DISABLE"] = "1"

    # It reads the environment when it is imported.
    import ngcsdk

    return ngcsdk.APIClient(base_url=os.environ["NGC_CLI_API_URL"]).cloud_function


def read(api: Any, function_id: str, version_id: str) -> dict[str, Any]:
    """What the client sees of one function and of its account."""
    return {
        "function": api.functions.info(function_id, version_id)["function"],
        "deployment": api.functions.deployments.info(function_id, version_id)["deployment"],
        "credentials": api.registry_credentials.list()["registryCredentials"],
        "telemetries": api.telemetry_endpoints.list()["telemetries"],
        "clusters": api.clusters.list(),
    }


def make(api: Any) -> dict[str, str]:
    """Makes one object of each type, and returns their import ids by type."""
    from nvcf.api.deployment_spec import TargetedDeploymentSpecification

    credential = api.registry_credentials.create(
        name="hub", hostname="docker.io", types=["CONTAINER"], username="acme", key="hub-password"
    )["registryCredential"]
    telemetry = api.telemetry_endpoints.create(
        name="datadog",
        endpoint="datadoghq.example.com",
        protocol="HTTP",
        provider="DATADOG",
        types=["METRICS"],
        key="datadog-key",
    )["telemetry"]
    function = api.functions.create(
        name="echo",
        inference_url="/echo",
        health_uri="/health",
        container_image="docker.io/acme/echo:1",
        container_environment_variables=["A:b"],
        secrets=["token:hunter22"],
        rate_limit_pattern="10-S",
        metrics_telemetry_id=telemetry["telemetryId"],
    )["function"]
    version = (function["id"], function["versionId"])
    specification = TargetedDeploymentSpecification(
        gpu="H100", instance_type="OCI.GPU.H100_1x", min_instances=0, max_instances=2
    )
    api.functions.deployments.create(*version, targeted_deployment_specifications=[specification])
    api.functions.authorizations.add(*version, nca_id="nca-x")
    # The client has no public call for this.
    cluster_id, *_ = api.clusters._register(
        "lab", "labs", "A lab", "OCI", "us-east-1", capabilities=["DynamicGPUDiscovery"]
    )
    return {
        "cluster": cluster_id,
        "function": "/".join(version),
        "registry_credential": credential["registryCredentialId"],
        "telemetry": telemetry["telemetryId"],
    }


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    print(json.dumps(make(connect()) if command == "make" else read(connect(), *arguments)))
