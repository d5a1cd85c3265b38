//! Taking over a conversation from the release whose worktrees were git's own, in the served repository.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{Repositories, state::State};
use crate::git::{
    Git, Oid,
    folders::{entries, files_in, read_json, remove_all, unless_missing},
    ids::GitPath,
    served::Listing,
    store::SERVED,
};

/// What that release noted of a worktree.
#[derive(Default, Deserialize)]
struct Notes {
    /// What `copy` and `setup` had added, escaped as git lists it.
    excluded: Vec<String>,
}

impl Repositories {
    /// The state of a conversation that has only a branch in the served repository, if it has that.
    pub(super) fn adopt(&self, listing: &Listing) -> anyhow::Result<Option<State>> {
        let Some(tip) = self.served.git.commit(&self.place.name.reference())? else {
            return Ok(None);
        };
        self.git.fetch(SERVED, [&*tip]).bytes()?;
        // The remote's branch may never have been fetched there.
        let base = self
            .base(listing, None, true)
            .or_else(|_| self.base(listing, None, false))?;
        let fork = self.git.merge_base(&tip, &base.0)?;
        let mut state = State::new(&self.place, fork.clone().unwrap_or(tip.clone()), base, fork);
        (state.settled, state.patch_base) = (tip.clone(), tip.clone());
        (state.shown, state.has_run) = (Some(tip.clone()), true);
        state.tip = tip;
        self.convert_worktree(&state.tip, &state.base)?;
        Ok(Some(state))
    }

    pub(super) fn old_notes(&self) -> PathBuf {
        let git_folder = &self.served.repository.git_folder;
        let hash = Sha256::digest(
            git_folder
                .canonicalize()
                .unwrap_or_default()
                .as_os_str()
                .as_encoded_bytes(),
        );
        self.place
            .old_notes
            .join(hex::encode(&hash[..6]))
            .join(format!("{}.json", self.place.name.as_str()))
    }

    /// Gives the worktree a repository of its own. Its files, its index and any merge stay as they are.
    fn convert_worktree(&self, tip: &Oid, base: &Oid) -> anyhow::Result<()> {
        let worktree = self.place.worktree();
        let records = self
            .served
            .repository
            .git_folder
            .join("worktrees")
            .join(self.place.name.as_str());
        let link = unless_missing(fs::read_to_string(records.join("gitdir")))?;
        let was_moved = link.is_some_and(|it| {
            Path::new(it.trim_end()).is_file()
                && fs::canonicalize(it.trim_end()).ok()
                    != worktree.folder.join(".git").canonicalize().ok()
        });
        if was_moved {
            return Ok(());
        }
        if records.join("HEAD").exists() && worktree.holds_work() && !worktree.is_ready() {
            let git = self.served.git.with("GIT_DIR", &records);
            self.take_objects(&git, &records, base)?;
            let notes: Notes = read_json(&self.old_notes())?.unwrap_or_default();
            let private = notes
                .excluded
                .iter()
                .map(|it| unescape(it))
                .collect::<BTreeSet<_>>();
            let ready = fs::metadata(self.old_notes())
                .and_then(|it| it.modified())
                .ok();
            let mut refs = vec![(self.place.name.reference(), tip.clone())];
            if let Some(name) = git.call(&["symbolic-ref", "--quiet", "HEAD"]).answer()? {
                refs.extend(
                    git.commit("HEAD")?
                        .map(|head| (String::from_utf8_lossy(&name).trim().into(), head)),
                );
            }
            let kept = entries(&records).into_iter().filter(|it| {
                !["commondir", "gitdir", "config.worktree"]
                    .iter()
                    .any(|name| it.ends_with(name))
            });
            let files = kept.flat_map(|it| files_in(&it, &|_| false)).collect();
            worktree.convert(
                &records,
                files,
                refs.into_iter().collect(),
                (tip, self.git.tree_of(tip)?),
                private,
                ready,
            )?;
        }
        Ok(remove_all(&records)?)
    }

    /// All that its `HEAD`, its index and a merge or rebase under way refer to.
    fn take_objects(&self, git: &Git, records: &Path, base: &Oid) -> anyhow::Result<()> {
        let files = [
            "MERGE_HEAD",
            "CHERRY_PICK_HEAD",
            "REVERT_HEAD",
            "ORIG_HEAD",
            "rebase-merge/orig-head",
            "rebase-apply/orig-head",
        ];
        let named = files
            .iter()
            .flat_map(|name| fs::read_to_string(records.join(name)));
        let commits: Vec<_> = named
            .flat_map(|text| text.lines().flat_map(Oid::parse).collect::<Vec<_>>())
            .collect();
        let list = [
            "rev-list",
            "--objects",
            "--ignore-missing",
            "--single-worktree",
            "--indexed-objects",
            "HEAD",
            "--stdin",
        ];
        let objects = git
            .call(&list)
            .lines(
                commits
                    .iter()
                    .map(ToString::to_string)
                    .chain([format!("^{base}")]),
            )
            .bytes()?;
        let pack = tempfile::NamedTempFile::new()?;
        git.call(&["pack-objects", "--quiet", "--stdout"])
            .input(objects)
            .writing(pack.reopen()?)
            .bytes()?;
        self.git
            .call(&["index-pack", "--stdin"])
            .reading(File::open(&pack)?)
            .bytes()
            .map(drop)
    }
}

/// Git writes a byte that is not plain ASCII as `\NNN`, in octal.
fn unescape(path: &str) -> GitPath {
    let (mut bytes, mut rest) = (Vec::new(), path);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let octal = escaped
            .get(..3)
            .and_then(|digits| u8::from_str_radix(digits, 8).ok());
        let letter = escaped.bytes().next().map(|letter| match letter {
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            other => other,
        });
        bytes.extend(plain.bytes().chain(octal.or(letter)));
        rest = escaped
            .get(if octal.is_some() { 3 } else { 1 }..)
            .unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    GitPath::from_bytes(&bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escaped_path_is_read_back() {
        assert_eq!(
            unescape(r#"cl\303\251s/a\tb\"\\.env"#).to_string(),
            "clés/a\tb\"\\.env"
        );
    }
}
