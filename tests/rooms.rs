//! Keeps the folders of each crate in order: each may import only those after it.

use std::{fs, io, path::Path};

const OF_BINARY: [&str; 18] = [
    "cli",
    "app",
    "config",
    "http",
    "service",
    "connector",
    "peers",
    "authority",
    "summary",
    "runner",
    "host",
    "agents",
    "forge",
    "git",
    "sandbox",
    "process",
    "a2a",
    "base",
];
const OF_ACTORS: [&str; 10] = [
    "supervisor",
    "task",
    "monitor",
    "ports",
    "journal",
    "lifecycle",
    "model",
    "content",
    "timer",
    "backoff",
];
/// Generators for property tests, which any room's tests may use.
const TEST_SUPPORT: &str = "arbitrary";

#[test]
fn imports_run_downward_only() -> io::Result<()> {
    let mut faults = Vec::new();
    for (folder, rooms) in [("src", &OF_BINARY[..]), ("actors/src", &OF_ACTORS)] {
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))? {
            let path = entry?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            match rooms.iter().position(|room| *room == name) {
                Some(rank) => check(&path, &rooms[rank..], &mut faults)?,
                None if ["main", "lib", TEST_SUPPORT].contains(&&*name)
                    || name.starts_with('.') => {}
                None => faults.push(format!("{} is not a known room", path.display())),
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

#[test]
fn grouped_imports_are_seen() {
    let source = "use crate::{a::{b, c}, d,\n e::f,\n}; fn g() { crate::h::i(j, k) }";
    assert_eq!(imported_rooms(source), ["a", "d", "e", "h"]);
}

fn check(path: &Path, allowed: &[&str], faults: &mut Vec<String>) -> io::Result<()> {
    if path.ends_with("lifecycle/tests") {
        // They drive a task together with the real scheduler.
    } else if path.is_dir() {
        for entry in fs::read_dir(path)? {
            check(&entry?.path(), allowed, faults)?;
        }
    } else if path.extension().is_some_and(|it| it == "rs") {
        for room in imported_rooms(&fs::read_to_string(path)?) {
            if !allowed.contains(&room) && room != TEST_SUPPORT {
                faults.push(format!("{} may not import {room}", path.display()));
            }
        }
    }
    Ok(())
}

/// The first name of each path that starts at `crate::`.
fn imported_rooms(source: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for path in source.split("crate::").skip(1) {
        names.push(first_name(path));
        let mut depth = 0;
        for (at, character) in path.char_indices() {
            match character {
                '{' => depth += 1,
                '}' => depth -= 1,
                _ => {}
            }
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_name(&path[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn first_name(path: &str) -> &str {
    let mut words = path
        .trim_start()
        .split(|c: char| !c.is_alphanumeric() && c != '_');
    words.next().unwrap_or_default()
}
