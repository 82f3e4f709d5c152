use super::*;

#[test]
fn the_committed_schema_and_pages_are_current_and_every_type_has_an_example() {
    let generated = Generated::new(repository_root(), &current_schema().unwrap()).unwrap();
    let (stale, missing) = (generated.stale().unwrap(), &generated.missing_examples);
    assert!(missing.is_empty(), "these examples are missing: {missing:#?}");
    assert!(stale.is_empty(), "run `make docs`, since these are stale: {stale:#?}");
}

#[test]
fn every_resource_shows_its_import() {
    let examples = repository_root().join("examples/resources");
    for name in file_names(&examples).unwrap() {
        assert!(examples.join(&name).join("import.sh").exists(), "{name} has no import.sh");
    }
}

#[test]
fn every_guide_has_a_title_and_a_place_in_the_registrys_sidebar() {
    let vendors = page::SUBCATEGORIES.map(|(_, name)| name);
    let places = [&["General", "Kubernetes"][..], &vendors].concat();
    let guides = repository_root().join("docs/guides");
    for name in file_names(&guides).unwrap() {
        let text = fs::read_to_string(guides.join(&name)).unwrap();
        let front = text.strip_prefix("---\n").and_then(|rest| rest.split("\n---\n").next());
        let has = |line: &str| front.is_some_and(|front| front.contains(line));
        assert!(has("page_title: "), "{name} has no page_title");
        let is_placed = places.iter().any(|place| has(&format!("subcategory: \"{place}\"")));
        assert!(is_placed, "the subcategory of {name} must be one of {places:?}");
    }
}

fn document(resources: Value) -> Value {
    json!({ "provider_schemas": { "gpufleet": { "resource_schemas": resources } } })
}

#[test]
fn a_page_has_examples_marks_nested_sections_and_imports() {
    let root = tempfile::tempdir().unwrap();
    let examples = root.path().join("examples/resources/gpufleet_runai_thing");
    fs::create_dir_all(&examples).unwrap();
    for (file, text) in
        [("resource-more.tf", "second\n"), ("resource.tf", "first\n"), ("import.sh", "import\n")]
    {
        fs::write(examples.join(file), text).unwrap();
    }
    let pool = json!({ "limit": { "type": ["map", "bool"], "required": true, "description": "One.\n\nTwo." } });
    let attributes = json!({
        "id": { "type": "string", "computed": true },
        "key_wo": { "type": "string", "optional": true, "sensitive": true, "write_only": true, "description": "A key." },
        "pools": { "nested_type": { "nesting_mode": "list", "attributes": pool }, "optional": true },
    });
    let block = json!({ "description": "A \"thing\":\nshort.\n\nMore.", "attributes": attributes });

    let generated = Generated::new(
        root.path(),
        &document(json!({ "gpufleet_runai_thing": { "block": block } })),
    )
    .unwrap();
    assert_eq!(
        generated.files[Path::new("docs/resources/runai_thing.md")],
        include_str!("expected_page.md")
    );
    assert_eq!(generated.missing_examples, [Path::new("examples/provider/provider.tf")]);
}

#[test]
fn the_page_of_a_type_that_is_gone_is_stale_and_gets_removed() {
    let root = tempfile::tempdir().unwrap();
    Generated::new(root.path(), &document(json!({ "gpufleet_old": {} }))).unwrap().write().unwrap();
    let generated = Generated::new(root.path(), &document(json!({}))).unwrap();
    assert_eq!(
        generated.write().unwrap(),
        ["schemas/gpufleet.json", "docs/resources/old.md"].map(PathBuf::from)
    );
    assert!(
        generated.stale().unwrap().is_empty()
            && !root.path().join("docs/resources/old.md").exists()
    );
}
