//! Trying a sandbox by running it.

use std::{
    collections::BTreeSet, env, fs, os::unix::net::UnixListener, path::Path, process::Output,
    sync::OnceLock,
};

use anyhow::{Context, anyhow, ensure};

use super::{IS_AVAILABLE, Mount, Network, Restrictions, Sandbox};
use crate::{base::Finding, process::Program};

const UBUNTUS_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";
const CONTAINER_MARKS: [&str; 3] = [
    "/.dockerenv",
    "/run/.containerenv",
    "/var/run/secrets/kubernetes.io",
];
/// It prints each of its arguments that is there, and then what else it finds.
const SEARCH: &str = r#"for path; do [ -s "$path" ] || [ -S "$path" ] && echo "$path"; done
    [ "$ONIT_PID" -le $$ ] || [ ! -e "/proc/$ONIT_PID" ] || echo "onit's process""#;

/// With `nests`, the agent's own wall must start inside it too. It also learns whether caches can have overlays.
pub fn ensure_it_starts(sandbox: &mut Sandbox, nests: bool) -> anyhow::Result<()> {
    if !IS_AVAILABLE {
        return Ok(());
    }
    // What is true of one agent's is true of the others'.
    static HAS_OVERLAYS: [OnceLock<bool>; 2] = [OnceLock::new(), OnceLock::new()];
    let known = &HAS_OVERLAYS[usize::from(nests)];
    // They need bubblewrap 0.11, and a file system that can lie beneath one.
    sandbox.has_overlays = known.get().copied().unwrap_or(true);
    if known.get().is_none() && start(sandbox, nests).is_err() {
        sandbox.has_overlays = false;
        start(sandbox, nests).map_err(|error| anyhow!("{error:#}. {}", fix()))?;
    }
    known.get_or_init(|| sandbox.has_overlays);
    Ok(())
}

/// Looks from inside for canaries, and for these files of onit's, and says what is in sight.
pub fn prove(sandbox: &Sandbox, secrets: &[&Path]) -> anyhow::Result<Vec<Finding>> {
    if !IS_AVAILABLE {
        return Ok(vec![Finding::warning(
            "on this system only the agent's own settings confine it, and that is untested",
            "run onit on Linux",
        )]);
    }
    let folder = tempfile::tempdir()?;
    let canaries = [sandbox.home.as_path(), folder.path()].map(|it| {
        tempfile::Builder::new()
            .prefix(".onit-canary")
            .tempfile_in(it)
    });
    let canaries: Vec<_> = canaries.iter().flatten().map(|it| it.path()).collect();
    canaries.iter().try_for_each(|it| fs::write(it, "canary"))?;
    let socket = folder.path().join("socket");
    let _listener = UnixListener::bind(&socket);
    let paths = canaries
        .iter()
        .chain(secrets)
        .copied()
        .chain([socket.as_path()]);
    let search = shell(SEARCH)?.with_arguments(paths.map(|it| it.to_string_lossy()));
    let instance = sandbox.clone().open(&folder.path().join("sandbox"))?;
    let found = run(instance.confine(search.with_variable("ONIT_PID", std::process::id())))?;
    let verdict = match String::from_utf8_lossy(&found.stdout).trim() {
        "" => Finding::Good("from the sandbox, canaries in the home and temporary folders, a socket, and onit's files and process are out of sight".into()),
        seen => Finding::problem(format!("the sandbox shows {}", seen.replace('\n', ", ")), "take what holds it out of sandbox.read, sandbox.write or the PATH"),
    };
    let list = |words: BTreeSet<String>| {
        Some(Vec::from_iter(words).join(", "))
            .filter(|it| !it.is_empty())
            .unwrap_or("none".into())
    };
    let paths = |mounts: &[Mount]| {
        list(
            mounts
                .iter()
                .flat_map(|it| sandbox.paths(it))
                .map(|it| it.display().to_string())
                .collect(),
        )
    };
    let is_set = |name: &&String| env::var_os(name).is_some();
    Ok(vec![
        verdict,
        Finding::Good(format!(
            "beside its project and its own settings, it reads {}",
            paths(&[Mount::Read, Mount::Overlay])
        )),
        Finding::Good(format!(
            "it also writes: {}. Hosts for its commands: {}. Variables: {}",
            paths(&[Mount::Write]),
            list(sandbox.network.patterns().iter().cloned().collect()),
            list(sandbox.variables.iter().filter(is_set).cloned().collect())
        )),
    ])
}

fn start(sandbox: &Sandbox, nests: bool) -> anyhow::Result<()> {
    let mut instance = sandbox.clone().open(&env::temp_dir().join("onit-"))?;
    let script = match nests {
        true => instance.wall(&Restrictions::default(), Network::Shared)? + "; walled /bin/sh -c :",
        false => ":".into(),
    };
    run(instance.confine(shell(&script)?)).map(drop)
}

fn shell(script: &str) -> anyhow::Result<Program> {
    Program::named(
        &["/bin/sh", "-c", script, "sh"].map(Into::into),
        Path::new("/"),
    )
}

fn run(program: Program) -> anyhow::Result<Output> {
    let output = program
        .into_command()
        .output()
        .context("bubblewrap cannot be run")?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(output)
}

fn fix() -> &'static str {
    if which::which("bwrap").is_err() {
        "Install the package bubblewrap, as with `apt install bubblewrap`"
    } else if fs::read_to_string(UBUNTUS_SWITCH).is_ok_and(|it| it.trim() == "1") {
        "Ubuntu restricts user namespaces: run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, and put that setting in /etc/sysctl.d"
    } else if CONTAINER_MARKS.iter().any(|it| Path::new(it).exists()) {
        "A container forbids user namespaces: run it with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`"
    } else {
        "Allow user namespaces: on Ubuntu with `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, in a container with its options `seccomp`, `apparmor` and `systempaths` set to `unconfined`, and elsewhere with a `user.max_user_namespaces` above 0"
    }
}
