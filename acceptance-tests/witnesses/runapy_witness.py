"""Drives the Run:ai fake with NVIDIA's own client, and prints the outcome as JSON.

Usage: runapy_witness.py read | create

RUNAI_BASE_URL, RUNAI_CLIENT_ID and RUNAI_CLIENT_SECRET name the fake. The client does not check
replies, so they are passed through its models here.
"""

import json
import os
import sys
from typing import Any
from urllib.parse import urlsplit

from runai import models
from runai.api_client import ApiClient
from runai.configuration import Configuration
from runai.runai_client import RunaiClient


def connect() -> Any:
    url = os.environ["RUNAI_BASE_URL"]
    if urlsplit(url).hostname != "127.0.0.1":
        sys.exit("RUNAI_BASE_URL must be the address of a fake on 127.0.0.1")
    configuration = Configuration(
        client_id=os.environ["RUNAI_CLIENT_ID"],
        client_secret=os.environ["RUNAI_CLIENT_SECRET"],
        runai_base_url=url,
    )
    return RunaiClient(ApiClient(configuration))


def checked(model: Any, reply: dict[str, Any]) -> Any:
    """What the client's model keeps of a reply, once it has accepted it."""
    return model.from_dict(reply).model_dump(mode="json", by_alias=True, exclude_none=True)


def read(client: Any) -> dict[str, Any]:
    """The one cluster's own pool, department, project, access rule and inference."""
    units = client.organizations
    [cluster] = units.clusters.get_clusters().data
    own = [f"clusterId=={cluster['uuid']}"]
    pools = units.node_pools.get_nodepools(filter_by=own).data["nodepools"]
    [pool] = (pool for pool in pools if not pool["isDefault"])
    departments = units.departments.get_departments(filter_by=own).data["departments"]
    [department] = (department for department in departments if department["name"] != "default")
    # The list leaves out the scheduling rules.
    whole_department = units.departments.get_department(department["id"]).data
    [project] = units.projects.get_projects(filter_by=own).data["projects"]
    rules = client.authentication_and_authorization.access_rules.get_access_rules()
    [rule] = rules.data["accessRules"]
    [workload] = client.workloads.workloads.get_workloads().data["workloads"]
    inference = client.workloads.inferences.get_inference(workload["id"]).data
    quota = {it["nodePool"]["name"]: checked(models.Resources, it) for it in project["resources"]}
    return {
        "cluster": checked(models.DisplayedCluster, cluster),
        "node_pool": checked(models.Nodepool, pool),
        "listed_department": checked(models.DepartmentForList, department),
        "department": checked(models.DataDepartmentFields, whole_department),
        "project_quota": quota,
        "project_status": checked(models.ProjectStatus, project["status"]),
        "access_rule": checked(models.AccessRule, rule),
        "workload": checked(models.Workload, workload),
        "inference": checked(models.Inference1, inference),
    }


def create(client: Any) -> dict[str, Any]:
    """Makes one object of each kind, and returns the access rule's id."""
    units = client.organizations
    request = models.ClusterCreationRequest(name="lab")
    cluster = {"clusterId": units.clusters.create_cluster(request).data["uuid"]}

    label = {"name": "a10", "labelKey": "gpu", "labelValue": "a10"}
    pool = units.node_pools.create_nodepool(models.NodepoolCreateFields.from_dict(cluster | label))
    resources = {"nodePool": {"id": pool.data["id"]}, "gpu": {"deserved": 2.5, "limit": 4}}
    unit = cluster | {"resources": [resources]}
    request = models.DepartmentCreationRequest.from_dict(unit | {"name": "physics"})
    parent = {"parentId": units.departments.create_department(request).data["id"]}
    request = models.ProjectCreationRequest.from_dict(unit | parent | {"name": "optics"})
    project_id = units.projects.create_project(request).data["id"]

    spec = {
        "image": "example.com/lens:2",
        "compute": {"gpuDevicesRequest": 1, "gpuRequestType": "portion", "gpuPortionRequest": 0.5},
        "servingPort": {"container": 8000},
        "nodePools": ["a10"],
    }
    inference = cluster | {"name": "lens", "projectId": project_id, "spec": spec}
    request = models.InferenceCreationRequest.from_dict(inference)
    client.workloads.inferences.create_inference1(request)

    access = client.authentication_and_authorization
    [role] = (role for role in access.roles.get_roles_v1().data if role["name"] == "Editor")
    grant = {"subjectId": "ci", "subjectType": "app", "roleId": role["id"]}
    scope = {"scopeType": "project", "scopeId": project_id}
    request = models.AccessRuleCreationFields.from_dict(grant | scope)
    return {"access_rule_id": access.access_rules.create_access_rule(request).data["id"]}


if __name__ == "__main__":
    print(json.dumps({"read": read, "create": create}[sys.argv[1]](connect())))
