//! The programs that the operator has installed, and their package caches, without the credentials beside them.

use std::{
    env,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use super::{Mount, Sandbox};
use crate::base::variables::is_secret_name;

/// Below the home folder, those whose programs need more than their own prefix.
const INSTALLATIONS: [&str; 14] = [
    ".rustup",
    ".pyenv",
    ".rbenv",
    ".asdf",
    ".tool-versions",
    ".volta",
    ".sdkman",
    "sdk",
    ".config/mise",
    ".local/share/mise",
    ".local/share/uv/python",
    ".local/share/pipx",
    ".local/share/fnm",
    ".local/share/claude",
];
const CACHES: [&str; 14] = [
    ".cargo/registry",
    ".cargo/git",
    ".npm/_cacache",
    ".cache/pip",
    ".cache/uv",
    ".cache/yarn",
    ".cache/node/corepack",
    ".cache/ms-playwright",
    ".local/share/pnpm/store",
    ".bun/install/cache",
    "go/pkg/mod",
    ".m2/repository",
    ".gradle/caches",
    ".gradle/wrapper",
];
/// They name the mirrors that the caches were filled from.
const SETTINGS: [&str; 5] = [
    ".cargo/config.toml",
    ".npmrc",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".config/uv/uv.toml",
];
const CREDENTIALS: [&str; 1] = [".cargo/credentials"];
/// Each may name another place for the folder.
const MOVED: [(&str, &str); 4] = [
    (".cargo", "CARGO_HOME"),
    (".rustup", "RUSTUP_HOME"),
    (".pyenv", "PYENV_ROOT"),
    ("go", "GOPATH"),
];
const VARIABLES: [&str; 17] = [
    "CARGO_HOME",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "RUSTUP_AUTO_INSTALL",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "GOPATH",
    "GOROOT",
    "JAVA_HOME",
    "NVM_DIR",
    "VOLTA_HOME",
    "ASDF_DIR",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
    "LD_LIBRARY_PATH",
    "PKG_CONFIG_PATH",
    "DEVELOPER_DIR",
];
/// What a prefix has beside `bin`. The last is left out of the home folder's, where it holds people's data.
const OF_A_PREFIX: [&str; 7] = [
    "lib",
    "lib64",
    "libexec",
    "include",
    "ssl",
    "pyvenv.cfg",
    "share",
];
/// The kernel follows no more.
const MAX_LINKS: usize = 40;

impl Sandbox {
    pub(super) fn add_toolchains(&mut self) {
        self.inherit(&VARIABLES);
        for name in INSTALLATIONS {
            self.show(&self.in_home(name));
        }
        for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
            self.add_programs(&folder);
        }
        for folder in CACHES
            .map(|name| self.in_home(name))
            .into_iter()
            .filter(|it| it.is_dir())
        {
            self.add(folder, Mount::Overlay);
        }
        for file in SETTINGS.map(|name| self.in_home(name)) {
            if let Ok(text) = fs::read_to_string(&file) {
                self.add(file, Mount::Text(without_credentials(&text)));
            }
        }
        for name in CREDENTIALS {
            self.add(self.in_home(name), Mount::Hidden);
        }
    }

    /// A program with its interpreter, and the files among its arguments.
    pub fn add_command(&mut self, words: &[String], folder: &Path) {
        for file in self.files_among(words, folder) {
            self.add_program(&file);
            if let Some(interpreter) = interpreter_of(&file) {
                self.add_program(&interpreter);
            }
        }
    }

    pub fn files_among(&self, words: &[String], folder: &Path) -> Vec<PathBuf> {
        let paths = words.iter().map(|word| self.resolve(word.as_ref(), folder));
        paths.filter(|it| it.is_file()).collect()
    }

    fn add_program(&mut self, file: &Path) {
        let Ok(real) = fs::canonicalize(file) else {
            return;
        };
        let follow =
            |link: &PathBuf| Some(self.resolve(&fs::read_link(link).ok()?, link.parent()?));
        let mut way: Vec<_> = std::iter::successors(Some(file.into()), follow)
            .take(MAX_LINKS)
            .collect();
        way.push(real.clone());
        for step in way {
            let folder = step.parent().unwrap_or(&step);
            if self.shows(&step) {
                continue;
            } else if let Some(modules) = step
                .ancestors()
                .filter(|it| it.ends_with("node_modules"))
                .last()
            {
                self.show(modules);
            } else if folder.ends_with("bin") {
                self.add_programs(folder);
            } else if step == real {
                self.show(&step);
            } else {
                self.add(step, Mount::Link(real.clone()));
            }
        }
    }

    /// A folder such as those on the `PATH`, its prefix, and what its links lead to.
    fn add_programs(&mut self, folder: &Path) {
        let is_systems = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"]
            .iter()
            .any(|it| folder == Path::new(it));
        if is_systems || !folder.is_absolute() || self.holds_home(folder) {
            return;
        }
        self.show(folder);
        if let Some(prefix) = folder.parent().filter(|_| folder.ends_with("bin")) {
            let is_personal = prefix == self.home || prefix == self.home.join(".local");
            for name in &OF_A_PREFIX[..OF_A_PREFIX.len() - usize::from(is_personal)] {
                self.show(&prefix.join(name));
            }
        }
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|it| it.is_symlink()) && entry.path().is_file() {
                self.add_program(&entry.path());
            }
        }
    }

    pub(super) fn in_home(&self, name: &str) -> PathBuf {
        let moved = MOVED.iter().find_map(|(usual, variable)| {
            let rest = Path::new(name).strip_prefix(usual).ok()?;
            Some(PathBuf::from(env::var_os(variable)?).join(rest))
        });
        moved.unwrap_or(self.home.join(name)).components().collect()
    }
}

fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script)
        .ok()?
        .take(256)
        .read_to_end(&mut start)
        .ok()?;
    let line = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    line.split_whitespace().next().map(Into::into)
}

/// Drops each line that names a secret, or has an address with a login in it.
fn without_credentials(settings: &str) -> String {
    let has_login = |line: &str| {
        line.split("://")
            .skip(1)
            .any(|rest| rest.split('/').next().is_some_and(|it| it.contains('@')))
    };
    let is_safe =
        |line: &&str| !is_secret_name(line) && !line.contains("_auth") && !has_login(line);
    settings.split_inclusive('\n').filter(is_safe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_managers_settings_keep_their_mirror_and_lose_their_logins() {
        let kept = "[registry]\n@acme:registry=https://mirror.example/@acme/\n";
        let secret = "token = \"a\"\n//mirror.example/:_authToken=b\n_auth=c\nindex-url = https://me:d@mirror.example/\n";

        assert_eq!(without_credentials(&[kept, secret].concat()), kept);
    }
}
