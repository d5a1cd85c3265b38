//! onit's copy of what every conversation may read: the user's own branches and tags, and the base.
//!
//! Worktrees borrow its objects, so it never drops one.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    Git, Name, Oid,
    error::remote_down,
    folders::{self, create_private, files_in, remove_all, unless_missing},
    served::{Refs, Served},
    settings::entry,
};
use crate::base::secret_file::write_whole;

/// The served repository as a remote of a git that runs at its top.
pub const SERVED: &str = "./";
/// No fetch takes this long, so an older draft was left by a kill.
const DRAFTS_KEPT: Duration = Duration::from_hours(1);

pub struct Store {
    pub folder: PathBuf,
    pub git: Git,
}

impl Store {
    /// `git` has the operator's settings.
    pub fn open(folder: PathBuf, served: &Served, git: &Git) -> anyhow::Result<Self> {
        init(&folder, &format_of(served))?;
        Ok(Self {
            git: git.with("GIT_DIR", &folder),
            folder,
        })
    }

    /// Gets the objects of these refs of the served repository, and lists them as its own.
    pub fn mirror(&self, refs: &Refs, served: &Served) -> anyhow::Result<()> {
        let (file, listing) = (self.folder.join("packed-refs"), packed(refs));
        if unless_missing(fs::read_to_string(&file))?.as_ref() == Some(&listing) {
            return Ok(());
        }
        let _alone = self.lock()?;
        self.take(refs.values(), served)?;
        write_whole(&file, listing.as_bytes())
    }

    /// Gets these objects of the served repository, with their history.
    pub fn take<'o>(
        &self,
        objects: impl IntoIterator<Item = &'o Oid>,
        served: &Served,
    ) -> anyhow::Result<()> {
        self.copy_shallow_commits(served)?;
        let objects: BTreeSet<&str> = objects.into_iter().map(|object| &**object).collect();
        self.git.fetch(SERVED, objects).bytes().map(drop)
    }

    /// A ref of the conversation's own keeps fetches that run side by side apart.
    pub fn fetch_base(
        &self,
        remote: &str,
        branch: &str,
        name: &Name,
    ) -> anyhow::Result<Option<Oid>> {
        let wanted = if branch == "HEAD" {
            branch.into()
        } else {
            format!("refs/heads/{branch}")
        };
        fetch_ref(&self.git, &self.folder, remote, &wanted, &own_ref(name))
    }

    pub fn forget(&self, name: &Name) -> anyhow::Result<()> {
        Ok(remove_all(&self.folder.join(own_ref(name)))?)
    }

    /// Joins small packs once there are many, and removes what a killed git has left.
    pub fn tidy(&self) -> anyhow::Result<()> {
        let _alone = self.lock()?;
        for file in files_in(&self.folder.join("objects"), &|_| false) {
            let is_draft = file
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"tmp_"));
            if is_draft
                && fs::metadata(&file)?
                    .modified()?
                    .elapsed()
                    .is_ok_and(|age| age > DRAFTS_KEPT)
            {
                remove_all(&file)?;
            }
        }
        // With `--geometric` it keeps every object, whether or not a ref leads to it.
        self.git
            .run(&[
                "repack",
                "-d",
                "--geometric=2",
                "--quiet",
                "--no-write-bitmap-index",
            ])
            .map(drop)
    }

    /// The history of a shallow repository ends at these. Once it has ended there, it always does.
    fn copy_shallow_commits(&self, served: &Served) -> anyhow::Result<()> {
        let read = |folder: &Path| unless_missing(fs::read_to_string(folder.join("shallow")));
        if let Some(theirs) = read(&served.repository.git_folder)? {
            let both = theirs + &read(&self.folder)?.unwrap_or_default();
            let lines: BTreeSet<_> = both.split_inclusive('\n').collect();
            write_whole(
                &self.folder.join("shallow"),
                String::from_iter(lines).as_bytes(),
            )?;
        }
        Ok(())
    }

    /// While it is held, no pack goes away.
    pub fn lock(&self) -> anyhow::Result<File> {
        let folder = File::open(&self.folder)?;
        folder.lock()?;
        Ok(folder)
    }
}

/// Fetches a remote's ref into the ref `local` of the repository in `folder`. `None` if it has no such ref.
pub fn fetch_ref(
    git: &Git,
    folder: &Path,
    remote: &str,
    wanted: &str,
    local: &str,
) -> anyhow::Result<Option<Oid>> {
    // A git that was killed leaves it.
    remove_all(&folder.join(format!("{local}.lock")))?;
    let output = git
        .fetch(remote, [&*format!("+{wanted}:{local}")])
        .output()?;
    let is_missing = [
        "couldn't find remote ref",
        "not our ref",
        "unadvertised object",
    ];
    match output.status.success() {
        true => git.commit(local),
        false if is_missing.iter().any(|words| output.stderr.contains(words)) => Ok(None),
        false => Err(remote_down(output.error("git fetch"))),
    }
}

/// The settings that say how a repository names its objects.
pub fn format_of(served: &Served) -> String {
    match served.settings.get("extensions.objectformat") {
        Some(hash) => {
            entry("core.repositoryformatversion", "1") + &entry("extensions.objectformat", hash)
        }
        None => entry("core.repositoryformatversion", "0"),
    }
}

/// Makes a bare repository, unless it is there. It is cheaper than `git init`, and safe to repeat.
pub fn init(folder: &Path, format: &str) -> anyhow::Result<()> {
    if !folder.join("HEAD").exists() {
        for name in ["objects/pack", "objects/info", "refs"] {
            create_private(&folder.join(name))?;
        }
        write_whole(
            &folder.join("config"),
            (entry("core.bare", "true") + format).as_bytes(),
        )?;
        write_whole(&folder.join("HEAD"), b"ref: refs/heads/none\n")?;
    }
    Ok(())
}

/// Has the repository in `folder` read the objects of these others.
pub fn borrow(folder: &Path, others: &[&Path]) -> anyhow::Result<()> {
    let line =
        |other: &&Path| [other.join("objects").as_os_str().as_encoded_bytes(), b"\n"].concat();
    let lines: Vec<u8> = others.iter().flat_map(line).collect();
    let file = folder.join("objects/info/alternates");
    if fs::read(&file).ok().as_ref() != Some(&lines) {
        folders::write(&file, lines)?;
    }
    Ok(())
}

/// As the file `packed-refs`.
pub fn packed(refs: &Refs) -> String {
    refs.iter()
        .map(|(name, object)| format!("{object} {name}\n"))
        .collect()
}

fn own_ref(name: &Name) -> String {
    format!("refs/onit/{}", name.as_str())
}
