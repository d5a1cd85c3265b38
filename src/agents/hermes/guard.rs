//! Having Hermes load `sitecustomize.py`, which says what it guards against.

use tokio::time::sleep;

use crate::{
    agents::acp::greeting::START_TIMEOUT,
    process::{Program, capture},
    sandbox::Instance,
};

/// The launcher that Hermes's installer writes would take the guard away.
const KEEP_THE_PATH: &str = r#"unset() { [ "$*" = PYTHONPATH ] || builtin unset "$@"; }"#;

pub const NOT_LOADED: &str = "this hermes does not start, or ignores PYTHONPATH, by which onit keeps its login from the model";
pub const FIX: &str = r#"set its command to ["/its/venv/bin/python", "/its/venv/bin/hermes"]"#;

pub fn with_guard(program: Program, instance: &Instance) -> anyhow::Result<Program> {
    let guard = instance.add_script(
        "hermes/python/sitecustomize.py",
        &[include_str!("sitecustomize.py")],
    )?;
    let keep = instance.add_script("hermes/keep", &[KEEP_THE_PATH])?;
    let directory = program.directory().to_owned();
    let project = directory
        .ancestors()
        .find(|it| it.join(".git").exists())
        .unwrap_or(&directory);
    let mut program = program.with_variable("ONIT_PROJECT", project.display());
    for (name, value) in [
        ("PYTHONPATH", guard.parent().unwrap_or(&guard)),
        ("BASH_ENV", &keep),
    ] {
        let operators = program.variable(name).unwrap_or_default();
        program = program
            .with_variable(&format!("ONIT_{name}"), operators.display())
            .with_variable(name, value.display());
    }
    Ok(program)
}

pub async fn is_loaded(hermes: Program) -> bool {
    let probe = hermes
        .with_variable("ONIT_PROBE", 1)
        .with_arguments(["--version"]);
    let printed = capture(probe, b"", 4096, sleep(START_TIMEOUT)).await.stdout;
    printed.is_some_and(|it| it.contains("guarded"))
}
