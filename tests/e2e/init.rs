//! `onit init`.

use crate::support::*;

fn on_free_ports() -> Setup {
    Setup::embedded()
        .with_env("ONIT_SERVER__LISTEN", "127.0.0.1:0")
        .with_env("ONIT_ADMIN__LISTEN", "127.0.0.1:0")
}

/// Serves what `init` wrote, and gives the URL.
fn serve(setup: &Setup) -> (Process, String) {
    let onit = setup.run(&["serve", "--config", "onit.toml"]);
    let url = wait_for("onit to listen", || {
        assert!(is_running(onit.pid()), "onit did not start");
        let stdout = onit.stdout();
        let (line, _) = stdout.split_once('\n')?;
        Some(line.strip_prefix("Tasks:")?.trim().to_owned())
    });
    (onit, url)
}

#[test]
fn the_file_serves_the_command_as_it_was_typed() {
    let setup = on_free_ports();
    let awkward = "it's \"quoted\" \\ {kind}\n# more";

    let init = setup.run(&["init", "--", "printf", "%s", awkward]).wait();

    assert!(init.stdout.contains("onit serve --config onit.toml"));
    let (_onit, url) = serve(&setup);
    let sent = setup.run(&["send", "--to", &url, "hello"]).wait();
    assert_eq!(sent.stdout.trim_end(), awkward);
}

#[test]
fn the_file_for_each_agent_starts_a_gateway() {
    for kind in ["claude", "codex", "hermes", "acp"] {
        let setup = on_free_ports().with_home_apart();

        setup.run(&["init", "--worker", kind, "--", "true"]).wait();

        let (_onit, url) = serve(&setup);
        assert_eq!(get(&format!("{url}/health")).send().status, 200);
        let written = setup.folder.read("onit.toml");
        assert!(written.contains(&format!("kind = \"{kind}\"")));
    }
}

#[test]
fn an_existing_file_is_never_overwritten() {
    let setup = Setup::embedded();
    setup.run(&["init", "--worker", "codex"]).wait();

    let again = setup.run(&["init", "--", "cat"]).wait();

    assert_eq!(again.code, Some(1));
    assert!(again.stderr.contains("onit.toml already exists"));
    assert!(setup.folder.read("onit.toml").contains("kind = \"codex\""));
}

#[test]
fn nothing_is_written_without_a_worker() {
    let setup = Setup::embedded();
    for arguments in [&["init"][..], &["init", "--worker", "acp"]] {
        let exit = setup.run(arguments).wait();

        assert_eq!(exit.code, Some(1));
        assert!(exit.stderr.contains("as in `onit init --worker"));
        assert!(!setup.folder.join("onit.toml").exists());
    }
}
