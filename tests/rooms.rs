//! Keeps the folders of `src/` in order: each may import only those after it.

use std::{fs, io, path::Path};

const ROOMS: [&str; 13] = [
    "cli",
    "app",
    "config",
    "http",
    "peers",
    "authority",
    "summary",
    "runner",
    "host",
    "agents",
    "process",
    "a2a",
    "base",
];
/// Generators for property tests, which any room's tests may use.
const TEST_SUPPORT: &str = "arbitrary";

#[test]
fn imports_run_downward_only() -> io::Result<()> {
    let mut faults = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src"))? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        match ROOMS.iter().position(|room| *room == name) {
            Some(rank) => check(&path, &ROOMS[rank..], &mut faults)?,
            None if name == "main" || name == TEST_SUPPORT || name.starts_with('.') => {}
            None => faults.push(format!("{} is not a known room", path.display())),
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
    if path.is_dir() {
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
