//! `onit doctor`.

use std::{fs, net::TcpListener};

use crate::support::*;

fn doctor(setup: &Setup) -> Exit {
    setup.write_config();
    setup.run(&["doctor", "--config", "config.toml"]).wait()
}

/// `heading` is a verdict and a subject.
#[track_caller]
fn assert_finds(exit: &Exit, heading: &str, words: &str) {
    let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut lines = exit.stdout.lines().map(squeeze);
    let line = lines.find(|line| line.starts_with(heading) && line.contains(words));
    let line = line.unwrap_or_else(|| panic!("no {heading} with {words:?} in {exit:#?}"));
    assert_eq!(line.contains(". Fix: "), !heading.starts_with("ok"));
    if heading.starts_with("problem") {
        assert_eq!(exit.code, Some(1));
    }
}

/// What onit keeps, as opposed to what the test does.
fn journal_files(setup: &Setup) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let mut files = files_below(setup.folder.path());
    files.retain(|file| file.to_string_lossy().contains("journal.db"));
    let with_bytes = |file| fs::read(&file).map(|bytes| (file, bytes)).expect("a file");
    files.into_iter().map(with_bytes).collect()
}

#[test]
fn warnings_alone_exit_with_0_and_nothing_is_created() {
    let setup = Setup::embedded().with("admin.token", "a-planted-token");

    let exit = doctor(&setup);

    assert_eq!(exit.code, Some(0));
    assert_finds(&exit, "ok journal", "will be made");
    assert_finds(&exit, "ok inbox", "anyone on this machine");
    assert_finds(&exit, "warning summaries", "command worker cannot");
    assert_finds(&exit, "warning secrets", "config.toml");
    assert_finds(&exit, "warning secrets", "journal.db");
    assert!(!exit.stdout.contains("a-planted-token"));
    assert_eq!(journal_files(&setup), []);
}

#[test]
fn each_fault_is_a_line_with_its_fix() {
    let taken = TcpListener::bind("127.0.0.1:0").expect("a port");
    let setup = Setup::embedded()
        .with(
            "admin.listen",
            taken.local_addr().expect("a port").to_string(),
        )
        .with("worker.command", vec!["./missing"])
        .with("worker.workspace", "worktree")
        .with("summary.kind", "openai")
        .with("callers.one", "the-same-token")
        .with("callers.two", "the-same-token");
    fs::write(setup.folder.join("journal.db"), "not SQLite").expect("a file");

    let exit = doctor(&setup);

    assert_finds(&exit, "problem journal", "corrupt");
    assert_finds(&exit, "problem ports", "admin.listen");
    assert_finds(&exit, "problem worker", "missing");
    assert_finds(&exit, "problem workspace", "not in a git repository");
    assert_finds(&exit, "problem summaries", "summary.base_url");
    assert_finds(&exit, "problem config", "same token");
    let misspelt = doctor(&setup.with("worker.knid", "command"));
    assert_finds(&misspelt, "problem config", "knid");
}

#[test]
fn a_running_onit_and_its_turn_are_left_alone() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo survived");
    let turn = onit.paused_turn(&task.id, 1);
    let address = onit.url.trim_start_matches("http://");

    let exit = doctor(&onit.setup.clone().with("server.listen", address));

    assert_eq!(exit.code, Some(0), "{exit:#?}");
    assert_finds(&exit, "ok journal", "an onit is running");
    assert_finds(&exit, "ok ports", "in use");
    turn.resume();
    task.assert_completes_with("survived");
    assert_eq!(onit.runs(&task.id), 1);
}

#[test]
fn a_journal_at_rest_is_not_changed() {
    let setup = Setup::embedded().start().terminate();
    // Closing the last connection folds the write-ahead log into the file.
    let journal = rusqlite::Connection::open(setup.folder.join("journal.db")).expect("a journal");
    journal.execute_batch("VACUUM").expect("a journal");
    drop(journal);
    let before = journal_files(&setup);

    assert_finds(&doctor(&setup), "ok journal", "is sound");

    assert!(journal_files(&setup) == before);
}

#[test]
fn inkboxs_side_of_the_set_up_is_checked_and_left_alone() {
    let inkbox = StandIn::start();
    let setup = Setup::inkbox(&inkbox);
    let sound = doctor(&setup);
    assert_finds(&sound, "ok inbox", "accepts the key");
    assert!(!sound.stdout.contains("warning inbox"), "{sound:#?}");

    inkbox.with_account(|account| {
        account.receiver_is_off = true;
        let url = "https://plugin.invalid/a-secret/webhook";
        account.subscriptions =
            vec![json!({ "id": "s1", "url": url, "event_types": ["a2a.task.created"] })];
    });
    let public = setup
        .clone()
        .with("server.public_url", "https://onit.invalid");
    let exit = doctor(&public.without("authority.signing_key"));

    assert_finds(&exit, "problem inbox", "receiver is off");
    assert_finds(&exit, "warning inbox", "was not given");
    assert_finds(&exit, "warning inbox", "not subscribed to a2a.task.created");
    assert_finds(&exit, "warning inbox", "to plugin.invalid. A plugin there");
    let only_looks = |call: &Call| matches!(call, Call::Account(line) if line.starts_with("GET"));
    assert!(inkbox.calls().iter().all(only_looks));
    let exit = doctor(&setup.with("authority.api_key", "a-wrong-key"));
    assert_finds(&exit, "problem inbox", "rejected the API key");
}

#[test]
fn an_agent_that_is_not_installed_is_a_problem() {
    let setup = Setup::embedded().with_env("PATH", "/nonexistent");
    setup.write_config();

    let exit = setup.run(&["doctor", "--config", "config.toml", "--worker", "codex"]);

    assert_finds(&exit.wait(), "problem worker", "cannot run codex");
}

#[test]
fn an_acp_agent_has_one_slot_and_no_summarizer_of_its_own() {
    let setup = Setup::embedded()
        .with("worker.sandbox.enabled", false)
        .with("worker.kind", "acp")
        .with("worker.command", vec!["false"]);

    let exit = doctor(&setup);

    assert_finds(&exit, "warning summaries", "acp worker cannot");
    assert_finds(&exit, "ok workspace", "1 at a time");
    let crowded = doctor(&setup.with("worker.max_concurrent", 2));
    assert_finds(&crowded, "warning workspace", "undo each other's edits");
}

#[test]
fn with_worktrees_an_agent_gets_four_slots() {
    let setup = Setup::embedded()
        .with("worker.kind", "acp")
        .with("worker.command", vec!["false"])
        .with("worker.directory", "project")
        .with("worker.workspace", "worktree");
    Repository::empty(&setup).commit("readme", "");

    let exit = doctor(&setup);

    assert_finds(&exit, "ok workspace", "4 at a time");
    assert_finds(&exit, "ok secrets", "none");
    assert!(!setup.folder.join(".local/share/onit").exists());
}

#[test]
fn a_filter_that_would_stop_a_worktree_is_a_problem() {
    let setup = Setup::embedded()
        .with("worker.directory", "project/app")
        .with("worker.workspace", "worktree");
    let repository = Repository::empty(&setup);
    repository.commit("app/readme", "text");
    repository.commit("assets/large file.bin", "data");
    repository.commit(".gitattributes", "*.bin filter=big\n*.psd filter=unused");
    for filter in ["big", "unused"] {
        repository.git(&format!("config filter.{filter}.required true"));
        repository.git(&format!("config filter.{filter}.process no-such-program"));
    }

    assert_finds(&doctor(&setup), "problem workspace", "filter \"big\"");

    repository.git("config --unset filter.big.process");
    repository.git("config filter.big.smudge cat");
    repository.git("config filter.big.clean cat");
    let mended = doctor(&setup);
    assert_eq!(mended.code, Some(0), "{mended:#?}");
}

#[test]
fn a_journal_that_another_config_is_using_is_a_problem() {
    let onit = Setup::embedded().start();
    let setup = onit.setup.clone();
    fs::write(
        setup.folder.join("other.toml"),
        setup.folder.read("config.toml"),
    )
    .expect("a file");
    let other = || setup.run(&["doctor", "--config", "other.toml"]).wait();

    assert_finds(&other(), "problem journal", "another config");
    let edited = doctor(&setup.clone().with("server.listen", "127.0.0.1:1"));
    assert_finds(&edited, "warning journal", "other settings");

    let _stopped = onit.terminate();
    assert_finds(&other(), "ok journal", "is sound");
}

#[test]
fn an_open_admin_listener_beside_callers_is_named_here_and_in_the_banner() {
    let open = Setup::embedded().with("callers.ci", "a-callers-token");
    let closed = open.clone().with("admin.token", "the-admins-token");
    for (setup, is_named) in [(open, true), (closed, false), (Setup::embedded(), false)] {
        let report = doctor(&setup).stdout;
        let onit = setup.run(&["--config", "config.toml"]);
        wait_until("the banner", || onit.stdout().contains("Try:"));

        for said in [report, onit.stdout()] {
            assert_eq!(said.contains("admin listener is open"), is_named, "{said}");
        }
    }
}

#[test]
fn a_plugins_env_file_is_noticed_until_it_is_loaded() {
    for name in [
        ".env",
        ".inkbox-claude/.env",
        ".inkbox-codex/.env",
        ".hermes/.env",
        "named",
    ] {
        let setup = Setup::embedded().with_env("INKBOX_CLAUDE_ENV_FILE", "named");
        let file = setup.folder.join(name);
        fs::create_dir_all(file.parent().expect("a folder")).expect("a folder");
        fs::write(file, "export INKBOX_API_KEY='a-planted-key'\n").expect("a file");

        let exit = doctor(&setup);

        assert_finds(
            &exit,
            "warning config",
            &format!("{name} has an Inkbox plugin's"),
        );
        assert_eq!(exit.stdout.contains(".env holds secrets"), name == ".env");
        assert!(!exit.stdout.contains("a-planted-key"));
        let loaded = doctor(&setup.with_env("INKBOX_API_KEY", "a-planted-key"));
        assert!(!loaded.stdout.contains("plugin's"), "{loaded:#?}");
    }
}

#[test]
fn an_agents_own_no_proxy_that_lacks_loopback_is_a_warning() {
    for (kind, name, text) in [
        ("codex", ".codex/.env", "NO_PROXY=a.example"),
        (
            "claude",
            ".claude/settings.json",
            r#"{"env": {"no_proxy": "a.example"}}"#,
        ),
    ] {
        let setup = Setup::embedded()
            .with("worker.sandbox.enabled", false)
            .with("worker.kind", kind)
            .with("worker.command", vec!["false"]);
        let file = setup.folder.join(name);
        fs::create_dir(file.parent().expect("a folder")).expect("a folder");
        fs::write(&file, text).expect("a file");

        assert_finds(&doctor(&setup), "warning worker", "NO_PROXY without");

        fs::write(&file, text.replace("a.example", "a.example,127.0.0.1")).expect("a file");
        assert!(!doctor(&setup).stdout.contains("NO_PROXY"));
    }
}
