use proptest::{option, prelude::*, sample::select};
use serde_json::json;

use super::*;
use crate::{
    Scheduler::*,
    testing::{amounts, places, q, seeded},
};

const V100: &str = "baidu.com/v100_32g_cgpu";
const CCE: Platform = Platform { scheduler: Volcano, cce: true };

/// A request from `name=value` pairs.
fn gpu(text: &str) -> GpuRequest {
    let get = |name| text.split(", ").find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    GpuRequest {
        count: get("count").map(|n| n.parse().unwrap()),
        model: get("model").map(Into::into),
        resource: get("resource").map(|name| name.replace("V100", V100)),
        fraction: get("fraction").map(q),
        memory: get("memory").map(q),
        compute_percent: get("compute").map(|n| n.parse().unwrap()),
        sharing: get("sharing").map(|name| name.parse().unwrap()),
        process_name: get("process").map(Into::into),
    }
}

fn through_json(pod: &PodGpu) -> PodGpu {
    let terms = json!([{ "matchExpressions": [pod.node_requirement()] }]);
    let required =
        json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": terms } });
    let template = json!({
        "metadata": { "annotations": pod.annotations },
        "spec": { "tolerations": pod.tolerations(), "affinity": { "nodeAffinity": required } },
    });
    let mut limits = pod.resources.clone();
    limits.extend(amounts(&[("cpu", "2"), ("rdma/ib", "1")]));
    let hook = json!({ "preStop": { "exec": { "command": pod.pre_stop } } });
    PodGpu::from_json(&template, &json!({ "resources": { "limits": limits }, "lifecycle": hook }))
}

#[test]
fn each_form_becomes_its_systems_resources() {
    let (core, memory) = (&*format!("{V100}_core"), &*format!("{V100}_memory"));
    for (request, platform, resources) in [
        ("count=2", Native.into(), &[(NVIDIA, "2")][..]),
        ("resource=amd.com/gpu", Kueue.into(), &[(AMD, "1")]),
        ("fraction=1", Kai.into(), &[(NVIDIA, "1")]),
        ("resource=V100", CCE, &[(V100, "1")]),
        ("model=Tesla V100-SXM2-32GB, count=4", CCE, &[(V100, "4")]),
        ("resource=V100, memory=10Gi", CCE, &[(V100, "1"), (memory, "10")]),
        (
            "resource=V100, memory=10Gi, compute=50, process=a",
            CCE,
            &[(V100, "1"), (memory, "10"), (core, "50")],
        ),
        (
            "sharing=hami, memory=3Gi, compute=30",
            Native.into(),
            &[(NVIDIA, "1"), ("nvidia.com/gpumem", "3072"), ("nvidia.com/gpucores", "30")],
        ),
        (
            "sharing=volcano-vgpu, count=2, fraction=0.25",
            Volcano.into(),
            &[(VGPU_NUMBER, "2"), ("volcano.sh/vgpu-memory-percentage", "25")],
        ),
    ] {
        assert_eq!(gpu(request).translate(platform).unwrap().resources, amounts(resources));
    }
}

#[test]
fn kai_takes_shares_as_annotations_and_counts_slices_by_size() {
    let pod = gpu("fraction=0.1, count=3").translate(Kai).unwrap();
    assert_eq!(
        json!(pod.annotations),
        json!({ "gpu-fraction": "0.1", "gpu-fraction-num-devices": "3" })
    );
    assert!(pod.resources.is_empty());
    assert_eq!(pod.charge(Kai), amounts(&[(NVIDIA, "0.3")]));
    assert_eq!(gpu("memory=1Gi").translate(Runai).unwrap().annotations["gpu-memory"], "1024");
    let slices = gpu("resource=nvidia.com/mig-3g.20gb, count=2").translate(Kai).unwrap();
    assert_eq!(slices.charge(Kai), amounts(&[(NVIDIA, "6")]));
    assert_eq!(slices.charge(Volcano), slices.resources);
}

#[test]
fn a_model_selects_its_labels() {
    assert_eq!(product::selected_by(" Tesla  T4 (™)"), ["Tesla-T4", "Tesla-T4-SHARED"]);
    assert_eq!(product::selected_by("Tesla T4-SHARED"), ["Tesla-T4-SHARED"]);
    assert!(product::same_card("NVIDIA A100", "NVIDIA-A100-MIG-1g.5gb-SHARED"));
    assert!(!product::same_card("NVIDIA A10", "NVIDIA-A100"));
}

#[test]
fn baidu_finds_a_card_only_when_there_is_no_doubt() {
    for card in baidu::CARDS {
        assert_eq!(baidu::resource_for(card.model), Some(card.resource));
    }
    assert_eq!(baidu::resource_for("NVIDIA A100 80GB PCIe"), Some("baidu.com/a100_80g_cgpu"));
    assert_eq!(baidu::resource_for("Tesla V100"), None);
    assert_eq!(baidu::resource_for("NVIDIA L40S"), None);
}

#[test]
fn what_is_wrong_anywhere_is_refused_at_its_attribute() {
    for (request, attribute) in [
        ("count=0", "count"),
        ("fraction=0", "fraction"),
        ("fraction=1.5", "fraction"),
        ("memory=10", "memory"),
        ("fraction=0.5, memory=1Gi", "memory"),
        ("model=Tesla V100-SXM2-16GB, memory=17Gi", "memory"),
        ("resource=V100, compute=50, process=a", "compute_percent"),
        ("resource=V100, memory=1Gi, compute=4, process=a", "compute_percent"),
        ("resource=V100, memory=1Gi, compute=50", "process_name"),
        ("resource=V100, memory=1.5Gi", "memory"),
        ("resource=V100, memory=33Gi", "memory"),
        ("resource=V100, memory=1Gi, count=2", "count"),
        ("resource=V100, model=Tesla T4", "model"),
        ("resource=amd.com/gpu, fraction=0.5", "fraction"),
        ("sharing=hami, fraction=0.125", "fraction"),
        ("sharing=hami, resource=amd.com/gpu", "resource"),
    ] {
        assert_eq!(places(&gpu(request).validate()), [format!("gpu.{attribute}")], "{request}");
    }
}

#[test]
fn what_a_cluster_cannot_give_is_refused_at_its_attribute() {
    for (request, platform, attribute) in [
        ("fraction=0.5", Native.into(), "fraction"),
        ("fraction=0.5, compute=50", Kai.into(), "compute_percent"),
        ("sharing=hami", Volcano.into(), "sharing"),
        ("resource=V100", Kai.into(), "resource"),
        ("model=Tesla T4, memory=17Gi", CCE, "memory"),
        ("model=Tesla P4", CCE, "model"),
    ] {
        assert_eq!(gpu(request).validate(), []);
        let problems = gpu(request).translate(platform).unwrap_err();
        assert_eq!(places(&problems), [format!("gpu.{attribute}")], "{request}");
    }
}

#[cfg(unix)]
#[test]
fn the_stop_hook_treats_the_name_as_text() {
    let name = r#"-v it's $(echo x) `echo y` "a.*"#;
    let script = baidu::stop_hook(name).pop().unwrap();
    // Shell functions stand in for the commands, so no process is signalled.
    let stubs = r#"ps() { printf 'root 7 %s\nroot 8 other\n' "$NAME"; }
                   kill() { echo "$@"; }; sleep() { :; };"#;
    let mut shell = std::process::Command::new("sh");
    let output = shell.args(["-c", &format!("{stubs} {script}")]).env("NAME", name).output();
    assert_eq!(output.unwrap().stdout, b"-10 7\n");
}

#[test]
fn a_hand_written_stop_hook_is_understood() {
    let script = "kill -10 `ps -ef | grep serve.sh | grep -v grep | awk '{print $2}'` && sleep 1";
    assert_eq!(baidu::stopped_process(&[script.into()]).as_deref(), Some("serve.sh"));
    assert_eq!(baidu::stopped_process(&["sleep 5".into()]), None);
}

fn valid_requests() -> impl Strategy<Value = (GpuRequest, Platform)> {
    let request = (
        option::of(1..3_u32),
        option::of(select(vec!["Tesla T4", "Tesla V100-SXM2-32GB"])),
        option::weighted(0.4, select(vec![NVIDIA, AMD, V100, V100, "nvidia.com/mig-1g.5gb"])),
        select(vec!["", "fraction=0.25", "fraction=1", "memory=2Gi", "memory=1500Mi"]),
        select(vec!["", "", "compute=30", "compute=30, process=it's"]),
        option::weighted(0.3, select(Sharing::ALL.to_vec())),
    );
    let platforms = Scheduler::ALL.map(Platform::from).into_iter().chain([CCE, CCE]);
    (request, select(platforms.collect::<Vec<_>>()))
        .prop_map(|((count, model, resource, memory, compute, sharing), platform)| {
            let (model, resource) = (model.map(Into::into), resource.map(Into::into));
            let shares = gpu(&format!("{memory}, {compute}"));
            (GpuRequest { count, model, resource, sharing, ..shares }, platform)
        })
        .prop_filter("valid", |(request, platform)| request.translate(*platform).is_ok())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_written_reads_back_as_it_was_spelled((request, platform) in valid_requests()) {
        let live = through_json(&request.translate(platform).unwrap());
        prop_assert_eq!(GpuRequest::read(&live, Some(&request), platform), Some(request));
    }

    #[test]
    fn an_import_asks_for_the_same((request, platform) in valid_requests()) {
        let pod = request.translate(platform).unwrap();
        let imported = GpuRequest::read(&through_json(&pod), None, platform).unwrap();
        prop_assert_eq!(imported.translate(platform), Ok(pod));
    }

    #[test]
    fn any_change_to_the_pod_shows(
        (prior, platform) in valid_requests(),
        (other, elsewhere) in valid_requests(),
    ) {
        let live = other.translate(elsewhere).unwrap();
        let read = GpuRequest::read(&through_json(&live), Some(&prior), platform);
        prop_assert_eq!(read.as_ref() == Some(&prior), prior.translate(platform) == Ok(live));
    }
}
