//! One run of a sandbox: its private folders, and the way into it.

use std::collections::BTreeMap;
use std::{
    ffi::OsString,
    fs::{self, File},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::Context;
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use super::{
    IS_AVAILABLE, Mount, Sandbox, bridge,
    bubblewrap::{Mounts, Source},
    description::Entry,
    inner::FOR_TOOLS,
    login::{Login, Logins},
};
use crate::{
    base::folders::{self, remove_all, remove_links},
    process::{Program, Wall, platform},
};

/// In the sandbox, a read-only folder of onit's.
pub(super) const OWN_FOLDER: &str = "/run/onit";
/// In that, onit's own binary.
pub(super) const BINARY: &str = "/run/onit/onit";

/// Drop it only once nothing runs in it.
pub struct Instance {
    pub(super) sandbox: Sandbox,
    pub(super) bwrap: PathBuf,
    arguments: Vec<OsString>,
    pub(super) forwards: BTreeMap<u16, AbortOnDropHandle<()>>,
    logins: Option<Logins>,
    folder: TempDir,
}

impl Sandbox {
    /// Its private folder is made at `path`, with a random ending.
    pub fn open(self, path: &Path) -> anyhow::Result<Instance> {
        let (parent, name) = (
            path.parent().unwrap_or(path),
            path.file_name().unwrap_or_default(),
        );
        let folder = tempfile::Builder::new()
            .prefix(name)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent);
        let folder = folder.context("cannot make the sandbox's folder")?;
        let mut instance = Instance {
            sandbox: self,
            bwrap: PathBuf::new(),
            arguments: Vec::new(),
            forwards: BTreeMap::new(),
            logins: None,
            folder,
        };
        if IS_AVAILABLE {
            instance.bwrap = which::which("bwrap").context("bubblewrap is not installed")?;
            instance.fill().context("cannot make the sandbox")?;
        }
        Ok(instance)
    }
}

impl Instance {
    /// The program in the sandbox, with the machine's network.
    pub fn confine(&self, program: Program) -> Program {
        self.confine_with(program, &[], Vec::new())
    }

    /// The program with a loopback of its own. It reaches the hosts that the proxy at `proxy` allows, and these ports.
    pub fn isolate(
        &mut self,
        program: Program,
        proxy: u16,
        ports: &[u16],
    ) -> anyhow::Result<Program> {
        let mut program = program;
        for (name, value) in bridge::proxy_variables(proxy) {
            program = program.with_variable(name, value);
        }
        let entry = self.forward(&[&[proxy], ports].concat())?;
        Ok(self.confine_with(program, &["--unshare-net"], entry))
    }

    /// onit's own binary in the sandbox, with no network at all.
    pub fn run_onit(&self, argument: &str) -> anyhow::Result<Program> {
        let program = Program::named(&[BINARY.into(), argument.into()], Path::new("/"))?;
        Ok(self.confine_with(program, &["--unshare-net"], Vec::new()))
    }

    /// Where the sandbox's [`OWN_FOLDER`] is filled.
    pub(super) fn own_folder(&self) -> PathBuf {
        self.folder.path().join("own")
    }

    /// Gives the words that start a program behind a bridge to these ports of the machine's loopback.
    pub(super) fn forward(&mut self, ports: &[u16]) -> anyhow::Result<Vec<String>> {
        for port in ports
            .iter()
            .filter(|it| !self.forwards.contains_key(it))
            .collect::<Vec<_>>()
        {
            let forward = bridge::forward(&self.own_folder(), *port);
            self.forwards.insert(
                *port,
                forward.context("cannot open a way out of the sandbox")?,
            );
        }
        Ok(bridge::command(ports))
    }

    fn confine_with(&self, program: Program, options: &[&str], entry: Vec<String>) -> Program {
        let program = program.inheriting_only(self.sandbox.variables.clone());
        if !IS_AVAILABLE {
            return program;
        }
        let options = options.iter().map(OsString::from);
        program.behind(Wall {
            program: self.bwrap.clone().into(),
            arguments: self.arguments.iter().cloned().chain(options).collect(),
            entry,
        })
    }

    fn fill(&mut self) -> anyhow::Result<()> {
        let [home, temporary, own] =
            ["home", "tmp", "own"].map(|name| self.folder.path().join(name));
        [&home, &temporary, &own]
            .into_iter()
            .try_for_each(fs::create_dir)?;
        // A second wall can leave writable only what is there.
        FOR_TOOLS
            .iter()
            .try_for_each(|name| fs::create_dir_all(home.join(name)))?;
        let (binary, empty) = (own.join("onit"), own.join("empty"));
        [&binary, &empty]
            .into_iter()
            .try_for_each(|it| File::create(it).map(drop))?;
        let mut private = vec![
            (self.sandbox.home.clone(), Source::Write(home)),
            ("/tmp".into(), Source::Write(temporary)),
            ("/var/tmp".into(), Source::EmptyFolder),
            (OWN_FOLDER.into(), Source::Read(own)),
        ];
        for (number, path) in self.sandbox.paths(&Mount::Private).enumerate() {
            let folder = self.folder.path().join(format!("private-{number}"));
            fs::create_dir(&folder)?;
            private.push((path.into(), Source::Write(folder)));
        }
        let mut mounts = Mounts::of(&self.sandbox, private, &empty);
        match installed_binary() {
            Some(file) => mounts.insert(BINARY.into(), Source::Read(file)),
            None => drop(fs::copy(platform::own_binary()?, binary)?),
        }
        // A folder that an earlier turn has written may have links where files are about to be made.
        let kept: Vec<_> = self
            .sandbox
            .entries
            .iter()
            .filter_map(|it| it.mount.kept_folder())
            .collect();
        for path in mounts
            .paths()
            .chain(self.sandbox.entries.iter().map(|it| &it.path))
        {
            if let Some((folder, rest)) = mounts
                .outside(path)
                .filter(|(folder, _)| kept.contains(folder))
            {
                remove_links(folder, rest)?;
            }
        }
        let mut logins = Vec::new();
        for (number, Entry { path, mount }) in self.sandbox.entries.iter().enumerate() {
            let is_own = |(folder, _): &(&Path, _)| {
                folder.starts_with(self.folder.path()) || kept.contains(folder)
            };
            match (mount, mounts.outside(path).filter(is_own)) {
                (Mount::Text(text), Some((folder, rest))) => {
                    folders::write(&folder.join(rest), text)?
                }
                (Mount::Login, Some((folder, rest))) => {
                    logins.extend(Login::copy(path, folder, rest)?)
                }
                (Mount::Text(text), None) => {
                    let file = self.folder.path().join(number.to_string());
                    fs::write(&file, text)?;
                    mounts.insert(path.clone(), Source::Read(file));
                }
                _ => {}
            }
        }
        self.logins = Logins::keep_in_step(logins)?;
        self.arguments = mounts.arguments(self.sandbox.has_overlays);
        Ok(())
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.logins = None;
        // The next onit removes what is left.
        let _ = remove_all(self.folder.path());
    }
}

/// `None` once an upgrade has replaced the file.
fn installed_binary() -> Option<PathBuf> {
    let running = platform::own_binary().ok()?;
    let file = fs::canonicalize(&running).ok()?;
    (fs::metadata(&file).ok()?.ino() == fs::metadata(running).ok()?.ino()).then_some(file)
}
