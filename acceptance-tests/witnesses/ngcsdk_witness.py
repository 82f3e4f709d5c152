"""Drives the NVCF fake with NVIDIA's own client, and prints the outcome as JSON.

Usage: ngcsdk_witness.py read FUNCTION_ID VERSION_ID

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
    """Everything that the client can see of one function and of its account."""
    functions = api.functions
    return {
        "function": functions.info(function_id, version_id)["function"],
        "deployment": functions.deployments.info(function_id, version_id)["deployment"],
        "sharing": functions.authorizations.info(function_id, version_id)["function"],
        "credentials": api.registry_credentials.list(),
        "telemetries": api.telemetry_endpoints.list(),
        "clusters": api.clusters.list(),
    }


if __name__ == "__main__":
    print(json.dumps(read(connect(), *sys.argv[2:])))
