//! The folder and the options.

use std::fs;

use gpufleet_sandbox::Sandbox;
use serde_json::json;
use tempfile::TempDir;

use super::{deployment, deployments, run_export};
use crate::namespace;

#[test]
fn no_file_is_overwritten_without_force_and_none_of_the_users_with_it() {
    let sandbox = Sandbox::shared();
    let (project, kubeconfig) = (namespace(sandbox, "files"), sandbox.kubeconfig_path());
    sandbox.create(&deployments(&project), deployment("plain", json!({})));
    let options = [
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
        "--scheduler",
        "native",
        "--project",
        &project,
    ];

    for name in ["gpufleet.tf", "gpufleet-imports.tf"] {
        let folder = TempDir::new().unwrap();
        let read = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
        let mine = "# mine\n".repeat(1000);
        fs::write(folder.path().join(name), &mine).unwrap();
        fs::write(folder.path().join("provider.tf"), &mine).unwrap();

        let refused = run_export(folder.path(), &options);
        assert_eq!(refused.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&refused.stderr).contains(&format!("{name} exists")));
        assert_eq!((read(name), folder.path().read_dir().unwrap().count()), (mine.clone(), 2));

        assert!(run_export(folder.path(), &[&options[..], &["--force"]].concat()).status.success());
        assert!(read(name).contains("gpufleet_function") && !read(name).contains("# mine"));
        assert_eq!(read("provider.tf"), mine);
    }
}

#[test]
fn bad_options_say_what_to_do_and_write_nothing() {
    let (home, kubeconfig) = (TempDir::new().unwrap(), Sandbox::shared().kubeconfig_path());
    let (folder, given) = (home.path().join("new"), kubeconfig.to_str().unwrap());
    for (folder, options, message) in [
        (&folder, &[][..], "--kubeconfig"),
        (&folder, &["--kubeconfig", "no-such-file"], "no-such-file"),
        (&folder, &["--kubeconfig", given, "--context", "other"], "\"other\""),
        (&folder, &["--kubeconfig", given], "--scheduler"),
        (&folder, &["--scheduler", "slurm"], "volcano"),
        (&folder, &["--project", "a/b"], "a/b"),
        (
            &folder,
            &["--kubeconfig", given, "--scheduler=native", "--project=nowhere"],
            "Namespace nowhere does not exist",
        ),
        (&kubeconfig, &["--force"], "as the folder to export to"),
    ] {
        let output = run_export(folder, options);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && error.contains(message), "{options:?}: {error}");
    }
    assert!(!folder.exists());
}
