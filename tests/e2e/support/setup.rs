//! A folder and a configuration, from which onit can be started again and again.

use std::{env, fs, os::unix::process::CommandExt, process::Command, sync::Arc};

use super::{
    folder::Folder,
    onit::Onit,
    process::{Exit, Process},
};
use crate::stand_in::{API_KEY, IDENTITY, SIGNING_KEY, StandIn};

const WORKER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/worker.sh");
const AGENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/support/agent.sh");
/// An agent is never served in open mode.
pub const OPERATOR_TOKEN: &str = "the-operators-token";

/// A stand-in Inkbox, and a running onit that works for it.
pub fn against_inkbox() -> (StandIn, Onit) {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).start();
    (inkbox, onit)
}

#[derive(Clone)]
#[must_use]
pub struct Setup {
    pub folder: Arc<Folder>,
    pub(super) inkbox: Option<StandIn>,
    config: toml::Table,
    env: Vec<(String, String)>,
    own_process_group: bool,
    home: Option<Arc<Folder>>,
    wrapper: Vec<String>,
}

impl Setup {
    /// The embedded inbox in open mode. Retries are quick; sweeps and updates too rare to happen.
    pub fn embedded() -> Self {
        let folder = Arc::new(Folder::new());
        let worker = vec!["sh", WORKER, folder.path().to_str().expect("a UTF-8 path")];
        let blank = Self {
            folder: Arc::clone(&folder),
            inkbox: None,
            config: toml::Table::new(),
            env: Vec::new(),
            own_process_group: false,
            home: None,
            wrapper: Vec::new(),
        };
        blank
            .with("server.listen", "127.0.0.1:0")
            .with("admin.listen", "127.0.0.1:0")
            .with("journal.path", "journal.db")
            .with("authority.retry_seconds", 0.05)
            .with("authority.sweep_seconds", 3600)
            .with("worker.kind", "command")
            .with("worker.command", worker)
    }

    pub fn inkbox(inkbox: &StandIn) -> Self {
        let setup = Self {
            inkbox: Some(inkbox.clone()),
            ..Self::embedded()
        };
        setup
            .with("authority.kind", "inkbox")
            .with("authority.base_url", inkbox.url())
            .with("authority.identity", IDENTITY)
            .with("authority.api_key", API_KEY)
            .with("authority.signing_key", SIGNING_KEY)
    }

    /// Sets a config key, written `section.key`.
    pub fn with(mut self, path: &str, value: impl Into<toml::Value>) -> Self {
        let (section, key) = self.locate(path);
        section.insert(key.to_owned(), value.into());
        self
    }

    pub fn without(mut self, path: &str) -> Self {
        let (section, key) = self.locate(path);
        section.remove(key);
        self
    }

    /// Adds `[agents.NAME]`, with the test worker.
    pub fn with_named_agent(self, name: &str) -> Self {
        let folder = self.folder.path().display().to_string();
        self.with(
            &format!("agents.{name}.command"),
            vec!["sh", WORKER, &folder],
        )
    }

    /// A notifier that appends its input to the file `events`.
    pub fn with_notifier(self) -> Self {
        self.with("notify.command", vec!["sh", "-c", "cat >>events"])
    }

    /// Names a peer, and polls it often.
    pub fn with_peer(self, name: &str, url: &str, token: &str) -> Self {
        let card_url = format!("{url}/.well-known/agent-card.json");
        self.with(
            &format!("peers.{name}"),
            toml::Table::from_iter([
                ("card_url".into(), card_url.into()),
                ("token".into(), token.into()),
            ]),
        )
        .with("delegation.poll_seconds", 0.1)
    }

    /// Serves the repository `project`, with a worktree for each conversation.
    pub fn with_worktrees(self) -> Self {
        self.with("worker.directory", "project")
            .with("worker.workspace", "worktree")
    }

    pub fn with_updates_every_second(self) -> Self {
        self.with("progress.interval_seconds", 1)
    }

    pub fn with_turns_that_outlive_onit(self) -> Self {
        self.with("worker.reattach_seconds", 600)
    }

    pub fn with_frequent_sweeps(self) -> Self {
        self.with("authority.sweep_seconds", 0.1)
    }

    /// A summarizer that appends its input to the file `summaries`, then runs `script` in the
    /// test's folder with that input in `$input`.
    pub fn with_summarizer(self, script: &str) -> Self {
        let script = format!(
            r#"cd "$0" || exit; input=$(cat); printf '%s\n' "$input" >>summaries; {script}"#
        );
        let folder = self.folder.path().display().to_string();
        self.with("summary.kind", "command")
            .with("summary.command", vec!["sh", "-c", &script, &folder])
    }

    /// A stand-in agent that runs `script` for each turn. Its runs are those of the task `agent`.
    pub fn with_agent(self, script: &str) -> Self {
        fs::write(self.folder.join("script"), script).expect("the agent's script");
        let folder = self.folder.path().display().to_string();
        self.with("worker.kind", "claude")
            .with("worker.command", vec!["sh", AGENT, &folder])
            .with("worker.sandbox.enabled", false)
            .with("summary.kind", "none")
            .with("admin.token", OPERATOR_TOKEN)
    }

    pub(super) fn has_operator_token(&self) -> bool {
        let token = self.config.get("admin").and_then(|it| it.get("token"));
        token.is_some_and(|token| token.as_str() == Some(OPERATOR_TOKEN))
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    /// The sandbox refuses to serve the home folder, which is the test's own otherwise.
    pub fn with_home_apart(mut self) -> Self {
        let home = self
            .home
            .insert(Arc::new(Folder::new()))
            .path()
            .display()
            .to_string();
        self.with_env("HOME", &home)
    }

    /// A command that is given onit's own as its last arguments, and must `exec` it.
    pub fn under(mut self, wrapper: &[&str]) -> Self {
        self.wrapper = wrapper.iter().map(|&word| word.into()).collect();
        self
    }

    /// As a shell starts a job. Not the default, so that Ctrl-C on the tests reaches onit too.
    pub fn in_own_process_group(mut self) -> Self {
        self.own_process_group = true;
        self
    }

    #[track_caller]
    pub fn start(self) -> Onit {
        Onit::start(self)
    }

    #[track_caller]
    pub fn start_without_waiting_for_a_sweep(self) -> Onit {
        Onit::launch(self)
    }

    /// Starts onit, expects it to refuse, and returns what it said.
    #[track_caller]
    pub fn refusal(&self) -> String {
        let exit = self.serve().wait();
        assert_eq!(exit.code, Some(1), "{exit:?}");
        assert!(!exit.stderr.contains("panicked"), "{exit:?}");
        exit.stderr
    }

    /// Runs the binary in the test's folder, with nothing of the developer's environment but `PATH`.
    pub fn run(&self, args: &[&str]) -> Process {
        let wrapper = self.wrapper.iter().map(String::as_str);
        let mut words = wrapper.chain([env!("CARGO_BIN_EXE_onit")]);
        let mut command = Command::new(words.next().expect("a program"));
        command
            .args(words)
            .args(args)
            .current_dir(self.folder.path())
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.folder.path())
            .env("TMPDIR", self.folder.path())
            .envs(self.env.iter().cloned());
        if self.own_process_group {
            command.process_group(0);
        }
        Process::spawn(&mut command, &self.folder)
    }

    /// Runs a line of shell in a subfolder. `onit` in it is the binary.
    pub fn shell(&self, folder: &str, line: &str) -> Exit {
        let script = format!(r#"onit() {{ "$0" "$@"; }}; cd {folder} && {line}"#);
        self.clone().under(&["sh", "-c", &script]).run(&[]).wait()
    }

    pub fn write_config(&self) {
        fs::write(self.folder.join("config.toml"), self.config.to_string()).expect("a config file");
    }

    pub(super) fn serve(&self) -> Process {
        self.write_config();
        self.run(&["--config", "config.toml"])
    }

    fn locate<'a>(&mut self, path: &'a str) -> (&mut toml::Table, &'a str) {
        let Some((sections, key)) = path.rsplit_once('.') else {
            return (&mut self.config, path);
        };
        let table = sections.split('.').fold(&mut self.config, |table, name| {
            let section = table.entry(name).or_insert(toml::Table::new().into());
            section.as_table_mut().expect("a section")
        });
        (table, key)
    }
}
