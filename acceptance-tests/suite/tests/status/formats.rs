//! Text, Markdown and JSON.

use gpufleet_sandbox::repository_root;

use crate::fleet::{Fleet, HOSTILE};
use crate::{assert_has, figures, status};

#[test]
fn the_guide_shows_what_the_command_prints() {
    let guide = std::fs::read_to_string(repository_root().join("docs/guides/status.md")).unwrap();
    let cluster = Fleet::of(1).serve();
    for options in [&[][..], &["--why", "pretraining/ablation-12"]] {
        let text = status(&cluster.connection, options);
        assert!(
            guide.contains(&format!("```text\n{text}```")),
            "the guide lacks this output:\n{text}"
        );
    }
}

#[test]
fn the_clusters_names_stay_text() {
    let cluster = Fleet::of(1).with_hostile_names().serve();
    let [text, markdown, json] = ["text", "markdown", "json"]
        .map(|format| status(&cluster.connection, &["--format", format]));
    for output in [&text, &markdown, &json] {
        assert_has(output, "<img src=x>");
        assert!(!output.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{output:?}");
    }
    assert_eq!(figures(&cluster.connection, &[])["cluster"], HOSTILE);

    let mut spans = 0;
    for event in pulldown_cmark::Parser::new_ext(&markdown, pulldown_cmark::Options::ENABLE_TABLES)
    {
        match event {
            pulldown_cmark::Event::Code(code) => spans += usize::from(code.contains("@all")),
            other => assert!(
                !["img", "@all"].iter().any(|it| format!("{other:?}").contains(it)),
                "{other:?}"
            ),
        }
    }
    assert!(spans >= 7, "{markdown}");
}

#[test]
fn long_lists_are_cut_short_for_people_and_whole_for_programs() {
    let cluster = Fleet::of(30).serve();
    let waiting = figures(&cluster.connection, &[])["waiting"].as_array().unwrap().len();
    assert_has(&status(&cluster.connection, &[]), &format!("and {} more", waiting - 20));
    assert_has(&status(&cluster.connection, &["--format", "markdown"]), "And 22 more");
}
