//! Putting an agent in the sandbox, with its settings, its login and one conversation.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::{Kind, Permissions, Setup, claude, hermes, named::Named};
use crate::{
    base::{
        folders::{create_private, entries},
        variables::is_secret_name,
    },
    sandbox::{Hosts, IS_AVAILABLE, Instance, Mount, Proxy, Restrictions, Sandbox},
};

/// One run of an agent. Drop it only once nothing of that is left.
pub struct Confined {
    /// Its program runs in the sandbox, if it has one.
    pub setup: Setup,
    pub(super) instance: Option<Instance>,
    /// What holds the model's key, or the agent's login.
    pub(super) secrets: Restrictions,
    _proxy: Option<Proxy>,
}

/// What an agent's own wall must hold its commands to.
#[derive(Clone, Default)]
pub struct Commands {
    pub restrictions: Restrictions,
    pub network: Hosts,
    /// The port of onit's proxy for those hosts.
    pub proxy: u16,
}

impl Setup {
    /// `private` is a new folder that the agent gets, below `scratch`, and its commands do not.
    pub fn confine(mut self, scratch: &Path, private: &Path) -> anyhow::Result<Confined> {
        create_private(private)?;
        let (mut instance, mut secrets) = (None, Restrictions::default());
        if let Some(mut sandbox) = self.sandbox.clone() {
            sandbox.add(
                private,
                if self.conversation_folder.is_some() {
                    Mount::Read
                } else {
                    Mount::Write
                },
            );
            let mut restrictions;
            (secrets, restrictions) = self.add_own_files(&mut sandbox)?;
            restrictions.hidden.push(private.into());
            self.add_conversation(&mut sandbox)?;
            let opened = sandbox.clone().open(&scratch.join("sandbox"))?;
            self.program = opened.confine(self.program);
            if self.kind == Kind::Hermes {
                self.program = hermes::with_guard(self.program, &opened)?;
            }
            if !IS_AVAILABLE {
                restrictions.hidden.push(sandbox.home.clone());
                restrictions
                    .hidden
                    .extend(sandbox.paths(&Mount::Hidden).map(Into::into));
                let shown = [Mount::Read, Mount::Overlay, Mount::Write];
                let shown = shown
                    .iter()
                    .flat_map(|it| sandbox.paths(it))
                    .map(PathBuf::from);
                restrictions.readable = shown
                    .filter(|it| !restrictions.hidden.contains(it))
                    .collect();
            }
            let commands = Commands {
                restrictions,
                network: sandbox.network,
                proxy: 0,
            };
            self.commands = (self.permissions != Permissions::Full).then_some(commands);
            instance = Some(opened);
        }
        Ok(Confined {
            setup: self,
            instance,
            secrets,
            _proxy: None,
        })
    }

    /// The variables that hold a key to a model, as far as their names and the agent's settings tell.
    pub fn key_variables(&self) -> Vec<String> {
        let patterns = self.layout().variables;
        let is_own = |name: &String| {
            patterns
                .iter()
                .any(|it| name.starts_with(it.trim_end_matches('*')))
        };
        let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let names = inherited.chain(self.program.added_variables().map(Into::into));
        let keys = names.filter(|it| is_own(it) && (is_secret_name(it) || it.ends_with("HEADERS")));
        keys.chain(self.named().keys).collect()
    }

    fn named(&self) -> Named {
        let folder = self.users_folder().unwrap_or_default();
        let files = self.layout().settings.iter().map(|name| folder.join(name));
        Named::in_files(files.chain((self.kind == Kind::Claude).then(|| claude::state_file(self))))
    }

    /// Gives what must be kept from its hooks, and what from its commands.
    fn add_own_files(&self, sandbox: &mut Sandbox) -> anyhow::Result<(Restrictions, Restrictions)> {
        let (layout, named) = (self.layout(), self.named());
        let folder = self
            .users_folder()
            .context("there is no home folder; set HOME")?;
        let paths = |names: &[&str]| {
            names
                .iter()
                .map(|it| sandbox.resolve(it.as_ref(), &folder))
                .collect::<Vec<_>>()
        };
        let (settings, shared, logins) = (
            paths(layout.settings),
            paths(layout.shared),
            paths(layout.logins),
        );
        let mut secrets = Restrictions {
            hidden: [settings.clone(), logins.clone()].concat(),
            hidden_variables: self.key_variables(),
            writable: sandbox.writable(),
            ..Restrictions::default()
        };
        if !folder.starts_with(&sandbox.home) {
            sandbox.add(&folder, Mount::Private);
        }
        settings
            .iter()
            .chain(&shared)
            .for_each(|path| sandbox.show(path));
        for login in logins {
            let files = if login.is_dir() {
                entries(&login)
            } else {
                vec![login]
            };
            files
                .into_iter()
                .filter(|it| it.is_file())
                .for_each(|it| sandbox.add(it, Mount::Login));
        }
        if self.kind == Kind::Claude {
            secrets
                .hidden
                .extend(claude::add_state(self, sandbox, &folder));
        }
        if self.is_limited_claude() && !self.ignores_project_settings {
            for linked in claude::ProjectSettings::of(self.program.directory()).linked() {
                sandbox.add(linked, Mount::Protected);
            }
        }
        let mut commands = secrets.clone();
        for file in sandbox.files_among(&named.words, &folder) {
            let project = file.ancestors().skip(1).take(2).find(|it| {
                ["package.json", "pyproject.toml"]
                    .iter()
                    .any(|name| it.join(name).exists())
            });
            let needed = project
                .filter(|it| !sandbox.holds_home(it))
                .unwrap_or(&file)
                .to_owned();
            if file.parent().is_some_and(|it| it.ends_with("bin")) {
                sandbox.add_command(&[file.to_string_lossy().into()], &folder);
            } else if !sandbox.shows(&file) && !file.starts_with(self.program.directory()) {
                sandbox.show(&needed);
                commands.hidden.push(needed);
            }
        }
        let for_agent = named
            .variables
            .into_iter()
            .filter(|it| !sandbox.variables.contains(it));
        let is_given = |name: &String| self.program.added_variables().any(|it| it == name);
        let for_agent: Vec<_> = for_agent.filter(|it| !is_given(it)).collect();
        commands.hidden_variables.extend(for_agent.clone());
        sandbox
            .variables
            .extend(for_agent.into_iter().chain(named.keys));
        sandbox.inherit(layout.variables);
        Ok((secrets, commands))
    }

    fn add_conversation(&self, sandbox: &mut Sandbox) -> anyhow::Result<()> {
        let Some(kept) = &self.conversation_folder else {
            return Ok(());
        };
        create_private(kept)?;
        match (self.kind, self.session_files()) {
            (Kind::Hermes, _) => sandbox.add(kept, Mount::Kept(kept.clone())),
            (_, Some(files)) => {
                for name in files.names {
                    fs::create_dir_all(kept.join(name))?;
                    sandbox.add(files.home.join(name), Mount::Kept(kept.join(name)));
                }
            }
            // There is no telling where it keeps its conversations.
            (_, None) => sandbox.add(sandbox.home.clone(), Mount::Kept(kept.clone())),
        }
        Ok(())
    }
}

impl Confined {
    /// Adds the second wall, for a turn. `on_refusal` is told each host that a command may not reach.
    pub async fn for_commands(
        mut self,
        on_refusal: impl Fn(String) + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        if let Some(commands) = &mut self.setup.commands {
            let proxy = Proxy::start(commands.network.clone(), on_refusal).await?;
            (commands.proxy, self._proxy) = (proxy.port, Some(proxy));
            match self.setup.kind {
                Kind::Claude if IS_AVAILABLE => claude::wall_hooks(&mut self)?,
                Kind::Hermes => hermes::wall_commands(&mut self)?,
                Kind::Claude | Kind::Codex | Kind::Acp | Kind::Command => {}
            }
        }
        Ok(self)
    }
}
