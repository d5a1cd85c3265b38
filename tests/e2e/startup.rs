//! When onit cannot start it says why, and damages nothing.

use std::fs;
use std::net::TcpListener;

use rusqlite::Connection;

use crate::support::*;

#[test]
fn an_unknown_key_is_named_with_its_line() {
    let setup = Setup::embedded().with("worker.max_concurent", 2);

    let refusal = setup.refusal();

    let config = setup.folder.read("config.toml");
    let index = config
        .lines()
        .position(|line| line.starts_with("max_concurent"));
    let line = index.expect("the key") + 1;
    assert_names(&refusal, &["max_concurent", &format!("line {line}")]);
}

#[test]
fn a_value_that_makes_no_sense_is_named() {
    for (key, value) in [
        ("worker.max_concurrent", toml::Value::from(0)),
        ("worker.max_attempts", "many".into()),
        ("authority.retry_seconds", (-1).into()),
        ("server.listen", "nowhere".into()),
    ] {
        let refusal = Setup::embedded().with(key, value).refusal();

        let (_, name) = key.split_once('.').expect("section.key");
        assert_names(&refusal, &[name]);
    }
}

#[test]
fn a_missing_config_file_is_named() {
    let setup = Setup::embedded();

    let exit = setup.run(&["--config", "absent.toml"]).wait();

    assert_eq!(exit.code, Some(1));
    assert_names(&exit.stderr, &["absent.toml"]);
}

#[test]
fn a_worker_must_be_named_and_must_exist() {
    let unnamed = Setup::embedded()
        .without("worker.kind")
        .without("worker.command");
    let missing = Setup::embedded().with("worker.command", vec!["no-such-program"]);

    assert_names(&unnamed.refusal(), &["worker"]);
    assert_names(&missing.refusal(), &["no-such-program"]);
}

#[test]
fn inkbox_needs_its_api_key() {
    let setup = Setup::inkbox(&StandIn::start()).without("authority.api_key");

    assert_names(&setup.refusal(), &["api_key"]);
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let address = taken.local_addr().expect("an address").to_string();

    for key in ["server.listen", "admin.listen"] {
        let refusal = Setup::embedded().with(key, address.as_str()).refusal();

        assert_names(&refusal, &[&address, "in use"]);
    }
}

#[test]
fn a_start_that_fails_spends_no_attempt() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.max_attempts", 2)
        .start();
    let task = onit.submit("pause; echo attempt $ONIT_ATTEMPT");
    onit.turn(&task.id, 1);
    let setup = onit.kill();
    let taken = inkbox.url().trim_start_matches("http://");

    setup.clone().with("admin.listen", taken).refusal();

    let onit = setup.start();
    onit.paused_turn(&task.id, 2).resume();
    task.assert_completes_with("attempt 2");
}

#[test]
fn a_corrupt_journal_is_named_and_left_as_it_is() {
    let setup = Setup::embedded();
    let garbage = "This is not a database. ".repeat(500);
    fs::write(setup.folder.join("journal.db"), &garbage).expect("a file");

    assert_names(&setup.refusal(), &["journal.db"]);

    assert!(setup.folder.read("journal.db") == garbage);
}

#[test]
fn a_journal_from_a_newer_onit_is_refused_and_loses_nothing() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("echo done");
    onit.wait_for_state(&id, "COMPLETED");
    let setup = onit.terminate();
    let add_to_version = |step: i32| {
        let journal = Connection::open(setup.folder.join("journal.db"))?;
        let version: i32 = journal.pragma_query_value(None, "user_version", |row| row.get(0))?;
        journal.pragma_update(None, "user_version", version + step)
    };
    add_to_version(1).expect("a newer version");

    assert_names(&setup.refusal(), &["journal.db", "newer"]);

    add_to_version(-1).expect("the old version");
    assert_eq!(setup.start().inspect(&id)["state"], "completed");
}

#[test]
fn the_environment_overrides_the_file() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("authority.api_key", "out-of-date")
        .with_env("INKBOX_API_KEY", crate::stand_in::API_KEY)
        .with("progress.interval_seconds", 10)
        .with_env("ONIT_PROGRESS__INTERVAL_SECONDS", "45")
        .start();

    let receipt = onit.submit("echo done").wait_for(Receipt);

    assert!(receipt.ends_with("every 45 seconds."), "{receipt}");
}

#[test]
fn relative_paths_start_at_the_config_files_folder() {
    let setup = Setup::embedded();
    setup.write_config();
    fs::create_dir(setup.folder.join("etc")).expect("a folder");
    let [from, to] = ["config.toml", "etc/config.toml"].map(|name| setup.folder.join(name));
    fs::rename(from, to).expect("a move");

    let onit = setup.run(&["serve", "--config", "etc/config.toml"]);

    wait_until("onit to start", || onit.stdout().contains("Admin:"));
    assert!(setup.folder.join("etc/journal.db").exists());
    assert!(!setup.folder.join("journal.db").exists());
}

#[track_caller]
fn assert_names(refusal: &str, causes: &[&str]) {
    for cause in causes {
        assert!(refusal.contains(cause), "no {cause:?} in: {refusal}");
    }
}

#[test]
#[cfg(not(feature = "kubernetes"))]
fn a_build_without_kubernetes_refuses_its_table_and_names_the_fix() {
    let setup = Setup::embedded().with("worker.kubernetes.template", "pod.yaml");

    assert!(setup.refusal().contains("--features kubernetes"));
    let report = setup.run(&["doctor", "--config", "config.toml"]).wait();
    assert!(report.code == Some(1) && report.stdout.contains("--features kubernetes"));
}
