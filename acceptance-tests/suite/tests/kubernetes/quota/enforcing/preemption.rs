//! A quota's `preemption`.

use super::*;

/// A quota of one GPU runs a pod of a low priority, and then gets one of a high priority.
fn preempts_only_when_told(scheduler: &str, field: &str, values: [Value; 2]) {
    let (sandbox, stack, name) = (Sandbox::shared(), stack(scheduler), unique("ranked"));
    let hcl = |policy: &str| {
        project(&name, "")
            + &quota(
                &name,
                &format!("{IN_PROJECT}\nlimit = {{ gpu = 1 }}\npreemption = {policy:?}"),
            )
    };
    let written =
        || sandbox.get(&path(scheduler, &name)).pointer(field).cloned().unwrap_or_default();
    stack.apply(hcl("never")).assert_no_warnings();
    assert_eq!(written(), values[0]);
    stack.assert_imports(
        hcl("never").replace("force_destroy = true", ""),
        &[(PROJECT, &name), (QUOTA, &name)],
    );

    // No stand-in evicts, so only the real schedulers get the pods.
    let is_real = gpufleet_sandbox::has_real_schedulers();
    let start = |app: &str, priority: u8| {
        let class = format!("{name}-{app}");
        sandbox.create(
            "/apis/scheduling.k8s.io/v1/priorityclasses",
            json!({ "metadata": { "name": class }, "value": priority }),
        );
        let pod = with(gpu_pod(scheduler, Some(&name)), |it| {
            it["spec"]["priorityClassName"] = class.into()
        });
        assert_admitted(&create_workload(&name, "deployments", app, json!({}), pod));
    };
    if is_real {
        start("low", 10);
        let low = await_running(&name, "low");
        start("high", 90);
        eventually("the scheduler has refused the second pod", || {
            let (groups, verdict) = match scheduler {
                "kueue" => (
                    "kueue.x-k8s.io/v1beta2/namespaces/NAME/workloads",
                    "insufficient unused quota",
                ),
                _ => ("scheduling.run.ai/v2alpha2/namespaces/NAME/podgroups", "OverLimit"),
            };
            sandbox
                .get(&format!("/apis/{}", groups.replace("NAME", &name)))
                .to_string()
                .contains(verdict)
        });
        assert_eq!(await_running(&name, "low")["metadata"]["uid"], low["metadata"]["uid"]);
    }
    stack.apply(hcl("lower_priority"));
    assert_eq!(written(), values[1]);
    if is_real {
        await_running(&name, "high");
    }
}

#[test]
fn kueue_preempts_within_a_quota_only_when_told() {
    preempts_only_when_told(
        "kueue",
        "/spec/preemption/withinClusterQueue",
        [json!("Never"), json!("LowerPriority")],
    );
}

#[test]
fn kai_preempts_within_a_quota_only_when_told() {
    preempts_only_when_told("kai", "/spec/preemptMinRuntime", [json!("876000h0m0s"), Value::Null]);
}
