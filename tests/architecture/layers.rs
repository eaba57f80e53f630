//! The crates keep to the table in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};

use crate::{metadata, packages, root, short_name};

/// Each crate's row in the table, from the top.
fn documented_rows() -> BTreeMap<String, usize> {
    let page = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Crate |")).take_while(|line| line.starts_with('|'));
    let mut rows = BTreeMap::new();
    for (row, line) in table.enumerate() {
        let first_cell = line.split('|').nth(1).unwrap();
        for name in first_cell.split('`').skip(1).step_by(2) {
            assert!(rows.insert(name.to_owned(), row).is_none(), "`{name}` has two rows");
        }
    }
    rows
}

#[test]
fn the_table_lists_every_crate_and_no_other() {
    let (metadata, rows) = (metadata(), documented_rows());
    let crates: BTreeSet<_> = packages(&metadata).iter().map(short_name).collect();
    assert_eq!(crates, rows.keys().map(String::as_str).collect(), "the workspace, and docs/architecture.md");
}

#[test]
fn a_crate_depends_only_on_rows_above_its_own() {
    let (metadata, rows) = (metadata(), documented_rows());
    let mut breaches = Vec::new();
    for package in packages(&metadata) {
        // Tests may use any crate.
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        for dependency in dependencies.filter(|it| it["path"].is_string() && it["kind"] != "dev") {
            let (user, used) = (short_name(package), short_name(dependency));
            if rows.get(user).zip(rows.get(used)).is_some_and(|(user, used)| used >= user) {
                breaches.push(format!("`{user}` depends on `{used}`"));
            }
        }
    }
    assert!(breaches.is_empty(), "against the table in docs/architecture.md: {breaches:#?}");
}

#[test]
fn cargo_test_covers_every_crate_but_the_python_extension() {
    let metadata = metadata();
    let defaults = metadata["workspace_default_members"].as_array().unwrap();
    let left_out = packages(&metadata).iter().filter(|package| !defaults.contains(&package["id"]));
    assert_eq!(left_out.map(short_name).collect::<Vec<_>>(), ["python"], "add the others to `default-members`");
}
