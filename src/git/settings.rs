//! The operator's git settings, as they hold in the served repository, and which of them go where.

use std::path::PathBuf;
use std::{fs, path::Path};

use super::{Git, ids::fields};

/// What it takes to reach a remote, and to sign. One that ends with a dot stands for its section.
const FOR_ONIT: [&str; 15] = [
    "remote.",
    "url.",
    "http.",
    "credential.",
    "ssh.",
    "protocol.",
    "safe.",
    "lfs.",
    "gpg.",
    "user.",
    "committer.",
    "commit.gpgsign",
    "core.sshcommand",
    "core.askpass",
    "core.gitproxy",
];
/// What turns files into commits and back. None of it opens a door.
const FOR_WORKTREES: [&str; 14] = [
    "filter.",
    "merge.",
    "diff.",
    "user.name",
    "user.email",
    "core.autocrlf",
    "core.eol",
    "core.checkroundtripencoding",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.symlinks",
    "core.whitespace",
    "core.longpaths",
    "lfs.locksverify",
];
/// onit names each ref that it fetches and pushes, and has its own objects.
const NEVER: [&str; 8] = [
    ".mirror",
    ".fetch",
    ".push",
    ".tagopt",
    ".promisor",
    ".partialclonefilter",
    ".prune",
    "lfs.storage",
];

/// In the order in which git read them. A key that stands alone is `true`.
#[derive(Clone)]
pub struct Settings(Vec<(String, String)>);

impl Settings {
    pub fn read(git: &Git) -> anyhow::Result<Self> {
        let listing = git.call(&["config", "--list", "--null"]).bytes()?;
        let parse = |entry| {
            let entry = String::from_utf8_lossy(entry);
            let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
            (key.into(), value.into())
        };
        Ok(Self(fields(&listing).map(parse).collect()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let found = self.0.iter().rfind(|(known, _)| known == key);
        found.map(|(_, value)| value.as_str())
    }

    /// As the operator has it. The last one is onit's own, by which its git runs no hook.
    pub fn hooks_path(&self, top: &Path) -> Option<PathBuf> {
        let mut all = self.0.iter().filter(|(key, _)| key == "core.hookspath");
        all.nth_back(1).map(|(_, path)| resolve(path, top))
    }

    pub fn signs_commits(&self) -> bool {
        let value = self.get("commit.gpgsign").unwrap_or_default();
        !matches!(&*value.to_lowercase(), "" | "0" | "false" | "no" | "off")
    }

    pub fn remotes(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(|(key, _)| key.strip_prefix("remote.")?.strip_suffix(".url"))
    }

    pub fn replace_remote(&mut self, name: &str, url: &str) {
        self.0
            .retain(|(key, _)| !key.starts_with(&format!("remote.{name}.")));
        self.0.push((format!("remote.{name}.url"), url.into()));
        // The longest match wins, so no rule of the operator's leads to another address.
        self.0.extend(
            ["insteadof", "pushinsteadof"].map(|rule| (format!("url.{url}.{rule}"), url.into())),
        );
    }

    /// As a config file.
    pub fn for_onit(&self) -> String {
        self.render(&FOR_ONIT)
    }

    /// As a config file.
    pub fn for_worktrees(&self) -> String {
        self.render(&FOR_WORKTREES)
    }

    /// The text of the operator's own `ignore` or `attributes` file, which `key` may name.
    pub fn file(&self, key: &str, usual_name: &str, top: &Path) -> String {
        let home = dirs::home_dir().unwrap_or_default();
        let file = match self.get(key) {
            Some(path) => resolve(path, top),
            None => {
                let folder =
                    std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), Into::into);
                folder.join("git").join(usual_name)
            }
        };
        text_of(&file)
    }

    fn render(&self, wanted: &[&str]) -> String {
        let is_wanted = |key: &str| {
            let covers = |it: &&str| key == *it || it.ends_with('.') && key.starts_with(it);
            wanted.iter().any(covers) && !NEVER.iter().any(|end| key.ends_with(end))
        };
        let entries = self.0.iter().filter(|(key, _)| is_wanted(key));
        entries.map(|(key, value)| entry(key, value)).collect()
    }
}

fn resolve(path: &str, top: &Path) -> PathBuf {
    let below_home = path.strip_prefix("~/").zip(dirs::home_dir());
    below_home.map_or(top.join(path), |(rest, home)| home.join(rest))
}

/// Git too takes a list of patterns that it cannot read for empty.
pub fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned() + "\n"
}

/// One setting, as a config file has it.
pub fn entry(key: &str, value: &str) -> String {
    let quoted = |text: &str| {
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
        format!("\"{}\"", escaped.replace('\n', r"\n"))
    };
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    match rest.rsplit_once('.') {
        Some((middle, name)) => format!(
            "[{section} {}]\n{name} = {}\n",
            quoted(middle),
            quoted(value)
        ),
        None => format!("[{section}]\n{rest} = {}\n", quoted(value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_reads_the_copy_as_it_read_the_original() -> anyhow::Result<()> {
        let kept = [
            (
                "http.https://a.example/\"x\\.extraheader",
                " a;#\"b\\\n[c]\t",
            ),
            ("remote.origin.url", "one"),
            ("remote.origin.url", ""),
        ];
        let dropped = [("remote.origin.mirror", "true"), ("core.bare", "true")];
        let owned = |(key, value): &(&str, &str)| (key.to_string(), value.to_string());
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("config");

        fs::write(
            &file,
            Settings(kept.iter().chain(&dropped).map(owned).collect()).for_onit(),
        )?;

        let read = Settings::read(&Git::at(folder.path()).configured_by(&file))?;
        assert_eq!(read.0[..3], kept.each_ref().map(owned));
        assert_eq!(read.get("remote.origin.mirror"), None);
        Ok(())
    }
}
