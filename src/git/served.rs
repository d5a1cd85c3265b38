//! The user's repository. onit reads it, and moves nothing there but a conversation's branch.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::{Git, Name, Oid, Place, folders::remove_all, ids::GitPath, settings::Settings};
use crate::base::os_path;

/// By their full names.
pub type Refs = BTreeMap<String, Oid>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Repository {
    /// Of the user's checkout.
    #[serde(with = "os_path")]
    pub top: PathBuf,
    /// The `.git` folder that all of the user's checkouts share.
    #[serde(with = "os_path")]
    pub git_folder: PathBuf,
    /// From the top to the served folder.
    #[serde(with = "os_path")]
    pub subfolder: PathBuf,
}

pub struct Served {
    pub repository: Repository,
    pub git: Git,
    pub settings: Settings,
}

/// Where a repository's branches and tags stand.
pub struct Listing {
    /// All but those of conversations.
    pub public: Refs,
    /// The branch that `HEAD` is on.
    pub head: Option<String>,
}

impl Served {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let ask = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-common-dir",
            "--show-prefix",
        ];
        let found = Git::at(folder).call(&ask).bytes();
        let found =
            found.with_context(|| format!("{} is not in a git repository", folder.display()))?;
        let mut lines = found.split(|byte| *byte == b'\n');
        let mut path = || GitPath::from_bytes(lines.next().unwrap_or_default()).to_path_buf();
        let repository = Repository {
            top: path(),
            git_folder: path(),
            subfolder: path(),
        };
        let git = Git::at(&repository.top);
        Ok(Self {
            settings: Settings::read(&git)?,
            repository,
            git,
        })
    }

    /// With a forge, the remote that branches go to is that, whatever the user's own has as its address.
    pub fn of(place: &Place) -> anyhow::Result<Self> {
        let mut served = Self::open(&place.served)?;
        if let Some((remote, url)) = place.config.push.as_ref().zip(place.forge_url.as_ref()) {
            served.settings.replace_remote(remote, url);
        }
        Ok(served)
    }

    /// A git for onit's own repositories, with the operator's remotes and keys. Its settings are kept in `folder`.
    pub fn git_for_onit(&self, folder: &Path) -> anyhow::Result<Git> {
        let file = folder.join("config");
        std::fs::write(&file, self.settings.for_onit())?;
        Ok(self.git.configured_by(&file).logged_in())
    }

    pub fn list(&self) -> anyhow::Result<Listing> {
        let format = "--format=%(HEAD)%(objectname) %(refname)";
        let listed = self.git.run(&[
            "for-each-ref",
            format,
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        ])?;
        let mut listing = Listing {
            public: Refs::new(),
            head: None,
        };
        for line in listed.lines() {
            let (object, name) = line[1..]
                .split_once(' ')
                .context("git for-each-ref printed something else")?;
            if line.starts_with('*') {
                listing.head = Some(name.into());
            }
            // A name that is not UTF-8 cannot be handed back to git.
            if !Name::is_of_a_conversation(name) && !name.contains(char::REPLACEMENT_CHARACTER) {
                listing.public.insert(name.into(), Oid::parse(object)?);
            }
        }
        Ok(listing)
    }

    /// The remote and its branch, if `base` names one.
    pub fn split<'b>(&self, base: &'b str) -> Option<(&'b str, &'b str)> {
        let base = base.strip_prefix("refs/remotes/").unwrap_or(base);
        let mut ways = base
            .match_indices('/')
            .map(|(at, _)| (&base[..at], &base[at + 1..]));
        ways.rfind(|(remote, _)| self.settings.remotes().any(|known| known == *remote))
    }

    /// Moves the conversation's branch to a commit of the repository `from`, or with `None` deletes it.
    /// It must stand at `old`. The answer is `false` while the user has it checked out.
    pub fn set_branch(
        &self,
        name: &Name,
        old: Option<&Oid>,
        new: Option<&Oid>,
        from: &Path,
    ) -> anyhow::Result<bool> {
        let reference = name.reference();
        if let Some(commit) = new {
            self.git
                .fetch(&from.to_string_lossy(), [&**commit])
                .bytes()?;
        }
        if old.is_some()
            && !self
                .git
                .run(&["for-each-ref", "--format=%(worktreepath)", &reference])?
                .is_empty()
        {
            return Ok(false);
        }
        // A git that was killed leaves it, and no one else writes this ref at the same moment.
        remove_all(&self.repository.git_folder.join(format!("{reference}.lock")))?;
        let old = old.map_or("", |old| old);
        match new {
            Some(commit) => self.git.run(&["update-ref", &reference, commit, old])?,
            None => self.git.run(&["update-ref", "-d", &reference, old])?,
        };
        Ok(true)
    }
}
