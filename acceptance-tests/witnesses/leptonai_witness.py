"""Drives the Lepton fake with NVIDIA's own client, and prints the outcome as JSON.

Usage: leptonai_witness.py NAME

It creates the endpoint NAME, and then reads everything. LEPTON_WORKSPACE_URL, LEPTON_WORKSPACE_ID
and LEPTON_WORKSPACE_TOKEN name the fake.
"""

import json
import os
import sys
from typing import Any
from urllib.parse import urlsplit


def connect() -> Any:
    """The client. Pointed at nothing, it would call NVIDIA."""
    if urlsplit(os.environ.get("LEPTON_WORKSPACE_URL", "")).hostname != "127.0.0.1":
        sys.exit("LEPTON_WORKSPACE_URL must be the address of a fake on 127.0.0.1")
    # It looks here for a saved login when it is imported.
    os.environ["LEPTON_CACHE_DIR"] = os.path.abspath("lepton-cache")

    from leptonai.api.v2.client import APIClient

    return APIClient()


def create(client: Any, name: str) -> None:
    """Creates an endpoint with only what `lep endpoint create` must be given."""
    from leptonai.api.v2.types.deployment import LeptonDeployment

    resources = {
        "resource_shape": "gpu.a10",
        "min_replicas": 1,
        "affinity": {"allowed_dedicated_node_groups": ["a10-cd34"]},
    }
    spec = {
        "container": {"image": "nginx"},
        "resource_requirement": resources,
        "api_tokens": [{"value": "token-of-the-witness"}],
    }
    client.deployment.create(LeptonDeployment(metadata={"id": name, "name": name}, spec=spec))


def dump(models: list[Any]) -> list[Any]:
    """What the client understood. It drops every key that it does not know."""
    return [model.model_dump(mode="json", by_alias=True, exclude_none=True) for model in models]


def read(client: Any) -> dict[str, Any]:
    """Everything that the client can see of the workspace."""
    groups = client.nodegroup.list_all()
    endpoints = [client.deployment.get(it) for it in client.deployment.list_all()]
    return {
        "new_api": client.new_deployment_api_enabled,
        "endpoints": dump(endpoints),
        "events": dump(client.deployment.get_events(endpoints[0])),
        "secrets": dump(client.secret.list_all()),
        "groups": dump(groups),
        "nodes": dump(client.nodegroup.list_nodes(groups[0])),
        "machines": dump(client.nodegroup.list_machines(groups[0])),
        "shapes": dump(client.shapes.list_shapes(groups[0].metadata.id_, "deployment")),
    }


if __name__ == "__main__":
    workspace = connect()
    create(workspace, sys.argv[1])
    print(json.dumps(read(workspace)))
