//! The shape of the crate: imports go one way, and the engine's middle is synchronous.

use std::fs;
use std::path::{Path, PathBuf};

const SYNCHRONOUS: [&str; 14] = [
    "store/cursor.rs",
    "store/filter.rs",
    "store/job.rs",
    "store/lookup.rs",
    "store/page.rs",
    "store/scan.rs",
    "store/snapshot.rs",
    "store/table.rs",
    "store/writes.rs",
    "crdt",
    "documents",
    "items",
    "query",
    "backup",
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each file at or under a path, named from `src`, with its code.
fn files(path: &Path) -> Vec<(String, String)> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| files(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let code: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    vec![(path.strip_prefix(source()).unwrap().to_str().unwrap().replace('\\', "/"), code.join("\n"))]
}

/// In the order that the crate's own comment gives.
fn layers() -> Vec<String> {
    let root = fs::read_to_string(source().join("lib.rs")).unwrap();
    let list = root.split_once("before it:").unwrap().1.split_once('.').unwrap().0;
    list.split('`').skip(1).step_by(2).map(str::to_owned).collect()
}

/// The first name of the path that the text starts with, or of each path in a group.
fn first_names(text: &str) -> Vec<&str> {
    let (mut starts, mut depth) = (vec![0], 0);
    for (at, letter) in text.char_indices() {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        match (depth, letter) {
            (..=0, _) => break,
            (1, '{' | ',') => starts.push(at + 1),
            _ => {}
        }
    }
    let is_end = |letter: char| !letter.is_alphanumeric() && letter != '_';
    starts.into_iter().filter_map(|start| text[start..].trim_start().split(is_end).next()).collect()
}

fn import_faults(layers: &[String], file: &str, code: &str) -> Vec<String> {
    let own = file.split(['/', '.']).next().unwrap();
    let Some(rank) = layers.iter().position(|layer| layer == own) else {
        return vec![format!("{file} is in no layer")];
    };
    let depth = file.split('/').filter(|part| *part != "mod.rs").count();
    let mut faults = Vec::new();
    for root in ["crate::".to_owned(), "super::".repeat(depth)] {
        for name in code.split(&root).skip(1).flat_map(first_names) {
            if layers[rank + 1..].iter().any(|later| later == name) {
                faults.push(format!("{file} imports from {name}"));
            }
        }
    }
    faults
}

#[test]
fn no_layer_imports_from_a_later_one() {
    let (layers, mut files) = (layers(), files(&source()));
    files.retain(|(file, _)| file != "lib.rs");
    let faults: Vec<_> = files.iter().flat_map(|(file, code)| import_faults(&layers, file, code)).collect();
    assert_eq!(faults, [""; 0]);
}

#[test]
fn an_import_from_a_later_layer_is_found_however_it_is_spelt() {
    for (file, code, expected) in [
        ("items/read.rs", "use crate::sync::Peer;", "items/read.rs imports from sync"),
        ("items/mod.rs", "super::query::run()", "items/mod.rs imports from query"),
        ("items/own/text.rs", "use super::super::super::backup;", "items/own/text.rs imports from backup"),
        ("codec.rs", "use crate::{error::{Error, sync}, store};", "codec.rs imports from store"),
        ("utils/mod.rs", "", "utils/mod.rs is in no layer"),
    ] {
        assert_eq!(import_faults(&layers(), file, code), [expected]);
    }
}

#[test]
fn reading_the_store_and_all_that_builds_on_it_below_sync_is_synchronous() {
    for (file, code) in SYNCHRONOUS.iter().flat_map(|path| files(&source().join(path))) {
        assert!(!code.contains("async fn") && !code.contains(".await"), "{file} has async code");
    }
}
