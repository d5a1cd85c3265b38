//! Hermes has no sandbox for its commands. It finds their shell, and its `git` and Python, by its environment.

use std::{env, fs};

use anyhow::{Context, ensure};

use super::variables;
use crate::{
    agents::{Permissions, confine::Confined},
    base::{env_file, shell::for_a_shell},
    sandbox::Network,
};

/// A script that names `bash` by `env` is no command of the model's. Hermes itself may be one.
const RUNS_A_SCRIPT: &str = r#"case $1 in -*) ;; *) exec "$program" "$@" ;; esac"#;
/// Hermes uses its own Python if this one is slow to say that it works.
const IS_ASKED_IF_IT_WORKS: &str = r#"[ "$1" != -c ] || exit 0"#;

const OWN_PYTHON: &str = r#""$(readlink /proc/$PPID/exe)""#;

pub fn wall_commands(confined: &mut Confined) -> anyhow::Result<()> {
    let setup = &mut confined.setup;
    let (Some(instance), Some(commands)) = (&mut confined.instance, &setup.commands) else {
        return Ok(());
    };
    let (users_home, mut limits) = (
        setup.users_folder().unwrap_or_default(),
        commands.restrictions.clone(),
    );
    let settings = fs::read_to_string(users_home.join("config.yaml")).unwrap_or_default();
    ensure!(
        !settings.replace(['"', '\''], "").contains("mode: strict"),
        "with code_execution.mode set to strict, Hermes would run code beside its login. Take that out of its config.yaml"
    );
    limits.hidden.extend(setup.conversation_folder.clone());
    for name in variables::FILES {
        let entries = env_file::read(&users_home.join(name))?.into_iter();
        limits.hidden_variables.extend(
            entries
                .map(|it| it.name)
                .filter(|it| !variables::SET_BY_ONIT.contains(&it.as_str())),
        );
    }
    if setup.permissions == Permissions::ReadOnly {
        limits.readable.push(setup.program.directory().into());
    }
    let wall = instance.wall(&limits, Network::Proxy(commands.proxy))?;
    let path = setup.program.variable("PATH").unwrap_or_default();
    let find =
        |name| which::which_in(name, Some(&path), "/").map(|it| for_a_shell(&it.to_string_lossy()));
    let bash = find("bash").context("Hermes needs bash")?;
    let add = |name, program: &str, exception: &str| {
        let variables = format!(
            "export SHELL={bash} PATH={}",
            for_a_shell(&path.to_string_lossy())
        );
        let lines = [
            &*format!("program={program}"),
            exception,
            &variables,
            "unset VIRTUAL_ENV",
            &wall,
            r#"walled "$program" "$@""#,
        ];
        instance.add_script(&format!("hermes/bin/{name}"), &lines)
    };
    add("git", &find("git").unwrap_or("false".into()), "")?;
    add(
        "python",
        &find("python3").unwrap_or(OWN_PYTHON.into()),
        IS_ASKED_IF_IT_WORKS,
    )?;
    let shell = add("bash", &bash, RUNS_A_SCRIPT)?;
    let bin = shell.parent().unwrap_or(&shell);
    let path = env::join_paths([bin.into()].into_iter().chain(env::split_paths(&path)))?;
    setup.program = (setup.program.clone())
        .with_variable("PATH", path.display())
        .with_variable("SHELL", shell.display())
        .with_variable("VIRTUAL_ENV", bin.parent().unwrap_or(bin).display());
    Ok(())
}
