//! Files that a worker attaches to its outcome by naming their `path`.
//!
//! onit reads them outside the worker's sandbox, so it reads only what is plainly the worker's own.

use std::{
    fs::File,
    io::{self, Read},
    path::{Component, Path},
};

use onit_actors::content::Contents;
use rustix::{fs::OFlags, io::Errno};
use serde_json::Value;

use crate::base::folders::open_below;

/// Of one outcome's files together: what fits, as base64, in a body of the turn routes.
const MAX_BYTES: u64 = 12 << 20;

/// Replaces each part's `path` with the file's bytes, name and type. The error is for the worker.
pub fn load(
    artifacts: &mut Value,
    directory: &Path,
    contents: &mut Contents,
) -> Result<(), String> {
    let mut room = MAX_BYTES;
    let artifacts = artifacts.as_array_mut().into_iter().flatten();
    let parts = artifacts.filter_map(|artifact| artifact.get_mut("parts")?.as_array_mut());
    for part in parts.flatten().filter_map(Value::as_object_mut) {
        let Some(Value::String(path)) = part.remove("path") else {
            continue;
        };
        let path = Path::new(&path);
        let bytes = read(directory, path, room)
            .map_err(|error| format!("cannot attach {}: {error}", path.display()))?;
        room -= bytes.len() as u64;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let media_type = mime_guess::from_path(path).first_or_octet_stream();
        part.insert("raw".into(), contents.add_file(bytes).into());
        part.entry("filename").or_insert(name.into());
        part.entry("mediaType")
            .or_insert(media_type.essence_str().into());
    }
    Ok(())
}

fn read(directory: &Path, path: &Path, room: u64) -> io::Result<Vec<u8>> {
    let file = open_visible(directory, path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let mut bytes = Vec::new();
    if file.take(room + 1).read_to_end(&mut bytes)? as u64 > room {
        let limit = MAX_BYTES >> 20;
        let cause = format!("an outcome's files may have {limit} MiB in all");
        return Err(io::Error::other(cause));
    }
    Ok(bytes)
}

fn open_visible(directory: &Path, path: &Path) -> io::Result<File> {
    // The worker may know its folder by the resolved name.
    let resolved = directory.canonicalize()?;
    let relative = path
        .strip_prefix(directory)
        .or(path.strip_prefix(resolved))
        .unwrap_or(path);
    let is_hidden =
        |step| matches!(step, Component::Normal(name) if name.as_encoded_bytes().starts_with(b"."));
    let opened = match relative.components().any(is_hidden) {
        true => Err(Errno::LOOP.into()),
        false => open_below(directory, relative, OFlags::RDONLY),
    };
    opened.map_err(|error| match Errno::from_io_error(&error) {
        Some(Errno::LOOP) => io::Error::other(
            "it must be in the working folder, with no link or hidden name on the way",
        ),
        _ => error,
    })
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use serde_json::json;

    use super::*;

    #[test]
    fn only_plain_files_in_the_working_folder_are_read() {
        let root = tempfile::tempdir().expect("a folder");
        let project = root.path().join("project");
        fs::create_dir_all(project.join("out")).expect("a project");
        for name in ["secret", "project/.env", "project/out/a.csv"] {
            fs::write(root.path().join(name), "1,2").expect("a file");
        }
        symlink(root.path().join("secret"), project.join("link")).expect("a link");
        symlink(root.path(), project.join("up")).expect("a link");
        let large = File::create(project.join("large")).expect("a file");
        large.set_len(MAX_BYTES + 1).expect("a size");
        let attach = |path: &Path| {
            let mut artifacts = json!([{ "parts": [{ "path": path }] }]);
            load(&mut artifacts, &project, &mut Contents::default())
                .map(|()| artifacts[0]["parts"][0].take())
        };

        let csv = json!({ "raw": "MSwy", "filename": "a.csv", "mediaType": "text/csv" });
        assert_eq!(attach("./out/a.csv".as_ref()), Ok(csv.clone()));
        assert_eq!(attach(&project.join("out/a.csv")), Ok(csv));
        for path in "../secret link up/secret .env out missing large".split(' ') {
            assert!(attach(path.as_ref()).is_err(), "{path}");
        }
        assert!(attach(&root.path().join("secret")).is_err());
    }
}
