//! `onit init`: writes a config file to start from.

use std::{
    fs::{self, OpenOptions},
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail, ensure};

use crate::{agents::Kind, base::shell::for_a_shell, forge, git::Git};

const FOR_AGENTS: &str = r#"# permissions = "edit"         # or "read-only", "full"
follow_ups = "steer"           # a follow-up goes into the running turn. Or "queue"
# model = "..."                # default: the agent's own
"#;

/// A file, something that it holds, and how such a project is usually tested. The first that fits counts.
const TEST_COMMANDS: [(&str, &str, &[&str]); 14] = [
    ("Makefile", "\ntest:", &["make", "test"]),
    ("Cargo.toml", "", &["cargo", "test"]),
    ("go.mod", "", &["go", "test", "./..."]),
    ("pnpm-lock.yaml", "", &["pnpm", "test"]),
    ("yarn.lock", "", &["yarn", "test"]),
    ("package.json", "\"test\"", &["npm", "test"]),
    ("uv.lock", "pytest", &["uv", "run", "pytest", "-q"]),
    ("pyproject.toml", "", PYTEST),
    ("pytest.ini", "", PYTEST),
    ("setup.py", "", PYTEST),
    ("requirements.txt", "pytest", PYTEST),
    ("pom.xml", "", &["mvn", "--quiet", "test"]),
    ("gradlew", "", &["./gradlew", "test"]),
    ("Gemfile", "rspec", &["bundle", "exec", "rspec"]),
];
const PYTEST: &[&str] = &["python3", "-m", "pytest", "-q"];
/// In the script that `npm init` writes.
const NO_NPM_TEST: &str = "no test specified";

#[derive(clap::Args)]
pub struct Args {
    /// The file to write. The folder that it is in is the one served
    #[arg(long, value_name = "FILE", default_value = super::choice::USUAL_FILE)]
    config: PathBuf,
    /// The agent to serve
    #[arg(long, value_name = "KIND")]
    worker: Option<Kind>,
    /// The command to serve, or the agent's executable
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

struct Repository {
    /// The default branch of its remote, if it has one.
    base: Option<String>,
    /// The kind, the site and the repository that its remote seems to be.
    forge: Option<(forge::Kind, String, String)>,
    test_command: Option<&'static [&'static str]>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let kind = args.worker.unwrap_or(Kind::Command);
    match kind {
        Kind::Claude | Kind::Codex | Kind::Hermes => {}
        Kind::Acp => ensure!(
            !args.command.is_empty(),
            "name the agent's command, as in `onit init --worker acp -- opencode acp`"
        ),
        Kind::Command => ensure!(
            !args.command.is_empty(),
            "name a worker, as in `onit init --worker claude` or `onit init -- wc -w`"
        ),
    }
    let name = args.config.to_string_lossy();
    let repository = look_at_repository(&args.config).filter(|_| kind.is_agent());
    let test_command = repository.as_ref().and_then(|it| it.test_command);
    let repository_name = repository
        .as_ref()
        .and_then(|it| Some(it.forge.as_ref()?.2.clone()));
    // Private, since this is where tokens go.
    let mut options = OpenOptions::new();
    let created = options.write(true).create_new(true).mode(0o600);
    match created.open(&args.config) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{name} already exists; edit it, or name another file with --config")
        }
        file => file
            .and_then(|mut file| file.write_all(compose(kind, args.command, repository).as_bytes()))
            .with_context(|| format!("cannot write {name}"))?,
    }
    let file = for_a_shell(&name);
    if let Some(command) = test_command {
        println!(
            "To have each change pass `{}`, take the # off the command under [worker.check].",
            command.join(" ")
        );
    }
    if let Some(repository) = repository_name {
        println!("To take work from the issues of {repository}, fill in [worker.forge].");
    }
    println!("Wrote {name}. Next:");
    println!("  onit doctor --config {file}");
    println!("  onit serve --config {file}");
    println!("  onit send --config {file} \"Say hello in a few words\"   # in another terminal");
    Ok(ExitCode::SUCCESS)
}

/// `None` unless the file's folder has committed files.
fn look_at_repository(file: &Path) -> Option<Repository> {
    let git = Git::at(Path::new(".").join(file).parent()?);
    git.run(&["rev-parse", "--verify", "--quiet", "HEAD:./"])
        .ok()?;
    let remotes = git.run(&["remote"]).ok()?;
    let remote = remotes
        .lines()
        .find(|it| *it == "origin")
        .or(remotes.lines().next());
    let base = remote.map(|remote| {
        let mut names = [format!("refs/remotes/{remote}/HEAD"), "@{upstream}".into()].into_iter();
        let known =
            names.find_map(|name| git.run(&["rev-parse", "--symbolic-full-name", &name]).ok());
        let known = known.and_then(|name| Some(name.strip_prefix("refs/remotes/")?.to_owned()));
        known.unwrap_or(format!("{remote}/HEAD"))
    });
    let folder = Path::new(".").join(file).parent()?.to_owned();
    let is_sign = |name: &str, word| {
        fs::read_to_string(folder.join(name))
            .is_ok_and(|it| it.contains(word) && !it.contains(NO_NPM_TEST))
    };
    let found = TEST_COMMANDS
        .iter()
        .find(|(name, word, _)| is_sign(name, *word));
    Some(Repository {
        forge: remote.and_then(|it| forge::recognize(&git.run(&["remote", "get-url", it]).ok()?)),
        base,
        test_command: found.map(|(.., command)| *command),
    })
}

fn compose(kind: Kind, command: Vec<String>, repository: Option<Repository>) -> String {
    let setting = |is_set: bool, line: &str, comment: &str| {
        format!(
            "{:30} # {comment}",
            format!("{}{line}", if is_set { "" } else { "# " })
        )
    };
    let test_command = repository.as_ref().and_then(|it| it.test_command);
    let forge = repository.as_ref().and_then(|it| it.forge.clone()).map(|(kind, url, name)| {
 let [url, name] = [url, name].map(toml::Value::from);
 format!("# With a token of an account of its own, it takes work from issues, and opens pull requests.\n# [worker.forge]\n# kind = {}\n# url = {url}\n# repository = {name}\n# token = \"...\"\n\n", serde_json::json!(kind))
});
    let (has_git, base) = (repository.is_some(), repository.and_then(|it| it.base));
    let named = toml::Value::from(base.as_deref().unwrap_or("origin/main"));
    let command = if command.is_empty() {
        format!("# command = [\"/path/to/{}\"]", kind.name())
    } else {
        format!("command = {}", toml::Value::from(command))
    };
    format!(
        include_str!("init.toml.in"),
        kind = kind.name(),
        command = command,
        forge = forge.unwrap_or_default(),
        check = toml::Value::from(test_command.unwrap_or(&["make", "test"]).to_vec()),
        workspace = setting(
            has_git,
            "workspace = \"worktree\"",
            "a checkout and a branch for each conversation"
        ),
        patch = setting(
            has_git,
            "patch = true",
            "a task's change comes back with its answer"
        ),
        base = setting(
            base.is_some(),
            &format!("base = {named}"),
            "where work starts. It is fetched before each turn"
        ),
        for_agents = if kind.is_agent() { FOR_AGENTS } else { "" },
    )
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;
    use crate::config::Config;

    #[test]
    fn every_commented_setting_is_a_real_one() -> anyhow::Result<()> {
        for &kind in Kind::value_variants() {
            let text = compose(kind, Vec::new(), None);
            let is_setting = |line: &&str| line.contains(" = ") || line.starts_with('[');
            let lines = text.lines().map(|line| line.trim_start_matches("# "));
            let settings: Vec<_> = lines.filter(is_setting).collect();

            let file = tempfile::NamedTempFile::new()?;
            fs::write(&file, settings.join("\n"))?;

            let config = Config::load(Some(file.path()))?;

            assert_eq!(
                config.agents().next().map(|agent| agent.worker.kind),
                Some(kind)
            );
            assert!(config.callers.contains_key("ci"));
        }
        Ok(())
    }
}
