//! What git's index lists.

use super::git::Git;

pub struct Entry {
    pub path: String,
    pub object: String,
    mode: String,
    /// Not so for a file that is marked `assume-unchanged` or `skip-worktree`.
    is_watched: bool,
}

impl Entry {
    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }

    pub fn is_plain_file(&self) -> bool {
        self.is_watched && self.mode.starts_with("100")
    }

    /// Whether git would report no change to it, or inside it.
    pub fn hides_changes(&self) -> bool {
        !self.is_watched || self.is_submodule()
    }
}

pub async fn entries(git: &Git) -> anyhow::Result<Vec<Entry>> {
    let listed = git.run(&["ls-files", "-z", "-v", "--stage"]).await?;
    let entries = listed.split('\0').filter_map(|line| {
        let (about, path) = line.split_once('\t')?;
        let mut words = about.split(' ');
        Some(Entry {
            is_watched: words.next()? == "H",
            mode: words.next()?.into(),
            object: words.next()?.into(),
            path: path.into(),
        })
    });
    Ok(entries.collect())
}
