//! A sandbox's mounts, as bubblewrap's arguments.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use super::{Mount, Sandbox, description::Entry};

/// Without its capabilities, root is no more than the owner of its files.
const ISOLATION: [&str; 11] = [
    "--unshare-user",
    "--unshare-pid",
    "--unshare-ipc",
    "--unshare-uts",
    "--unshare-cgroup-try",
    "--cap-drop",
    "ALL",
    "--proc",
    "/proc",
    "--dev",
    "/dev",
];

/// In the order of their paths, so that a folder is mounted before what lies in it.
pub struct Mounts(BTreeMap<PathBuf, Source>);

#[derive(Clone)]
pub enum Source {
    Read(PathBuf),
    Write(PathBuf),
    Overlay(PathBuf),
    Link(PathBuf),
    EmptyFolder,
}

impl Mounts {
    /// `own` are the sandbox's private folders, and `empty` is a file with nothing in it.
    pub fn of(
        sandbox: &Sandbox,
        own: impl IntoIterator<Item = (PathBuf, Source)>,
        empty: &Path,
    ) -> Self {
        let mut mounts = Self(own.into_iter().collect());
        for Entry { path, mount } in sandbox.entries.iter().cloned() {
            let source = match mount {
                Mount::Read => Source::Read(path.clone()),
                Mount::Write => Source::Write(path.clone()),
                Mount::Overlay => Source::Overlay(path.clone()),
                Mount::Kept(folder) => Source::Write(folder),
                Mount::Link(target) => Source::Link(target),
                Mount::Private
                | Mount::Text(_)
                | Mount::Login
                | Mount::Protected
                | Mount::Hidden => continue,
            };
            mounts.0.insert(path, source);
        }
        let shown = sandbox
            .entries
            .iter()
            .filter(|it| it.mount.shows_original());
        let shown: Vec<_> = shown
            .filter_map(|it| Some((it, fs::canonicalize(&it.path).ok()?)))
            .collect();
        for real in sandbox.paths(&Mount::Protected).flat_map(fs::canonicalize) {
            mounts.cover(&shown, &real, Source::Read(real.clone()));
        }
        for real in sandbox.paths(&Mount::Hidden).flat_map(with_namesakes) {
            let source = if real.is_dir() {
                Source::EmptyFolder
            } else {
                Source::Read(empty.into())
            };
            mounts.cover(&shown, &real, source);
        }
        mounts
    }

    pub fn insert(&mut self, path: PathBuf, source: Source) {
        self.0.insert(path, source);
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    /// The folder outside that a path in the sandbox is written to, and the rest of the path.
    pub fn outside<'p>(&self, path: &'p Path) -> Option<(&Path, &'p Path)> {
        let (above, source) = path
            .ancestors()
            .skip(1)
            .find_map(|it| self.0.get_key_value(it))?;
        match source {
            Source::Write(folder) => Some((folder, path.strip_prefix(above).ok()?)),
            _ => None,
        }
    }

    pub fn arguments(self, has_overlays: bool) -> Vec<OsString> {
        let mut arguments = Vec::from(ISOLATION.map(OsString::from));
        if rustix::process::geteuid().is_root() {
            // Root needs it to make the namespace of a second wall.
            arguments.extend(["--cap-add", "CAP_SETFCAP"].map(Into::into));
        }
        for (path, source) in self.0 {
            let words: &[&Path] = match &source {
                Source::Overlay(from) if has_overlays => {
                    &["--overlay-src".as_ref(), from, "--tmp-overlay".as_ref()]
                }
                Source::Read(from) | Source::Overlay(from) => &["--ro-bind-try".as_ref(), from],
                Source::Write(from) => &["--bind-try".as_ref(), from],
                Source::Link(target) => &["--symlink".as_ref(), target],
                Source::EmptyFolder => &["--tmpfs".as_ref()],
            };
            arguments.extend(words.iter().map(OsString::from).chain([path.into()]));
        }
        arguments
    }

    /// Puts `source` over each place in which the sandbox would show `real`.
    fn cover(&mut self, shown: &[(&Entry, PathBuf)], real: &Path, source: Source) {
        for (entry, root) in shown {
            let Some(rest) = real
                .strip_prefix(root)
                .ok()
                .filter(|it| *it != Path::new(""))
            else {
                continue;
            };
            // The config may have asked for just that.
            if !matches!(self.0.get(&entry.path.join(rest)), Some(Source::Write(_))) {
                self.0.insert(entry.path.join(rest), source.clone());
            }
            // A mount point cannot be renamed, and so the file cannot be moved out from under its cover.
            let folders = rest.ancestors().skip(1).filter(|it| *it != Path::new(""));
            for folder in folders.filter(|_| entry.mount == Mount::Write) {
                self.0
                    .entry(entry.path.join(folder))
                    .or_insert(Source::Write(root.join(folder)));
            }
        }
    }
}

/// The real paths of a file and of those whose names begin with its own, such as a journal's tokens.
fn with_namesakes(path: &Path) -> Vec<PathBuf> {
    let Some((folder, name)) = path
        .parent()
        .zip(path.file_name())
        .filter(|_| !path.is_dir())
    else {
        return Vec::from_iter(fs::canonicalize(path));
    };
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let alike = all.filter(|it| {
        it.file_name()
            .as_encoded_bytes()
            .starts_with(name.as_encoded_bytes())
    });
    alike.flat_map(|it| fs::canonicalize(it.path())).collect()
}
