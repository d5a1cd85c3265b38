//! onit's sandbox, around a shell that runs its task. `tests/agents` has it around the real agents.

use std::{env, fs, os::unix::process::CommandExt, path::PathBuf, process::Command};

use crate::support::*;

/// The test's folder is the operator's home.
fn confined() -> (Setup, Repository) {
    let setup = Setup::embedded()
        .with("worker.command", vec!["sh"])
        .with("worker.directory", "project")
        .with("worker.sandbox.enabled", true);
    let (project, _origin) = Repository::with_origin(&setup);
    (setup, project)
}

fn home_of(setup: &Setup) -> Repository {
    Repository(setup.folder.path().into())
}

#[test]
fn a_worker_gets_what_the_config_adds_and_its_turn_routes_and_nothing_else() {
    let (setup, _project) = confined();
    let home = home_of(&setup);
    for name in ["private/file", "data/file", "out/file"] {
        home.write(name, name);
    }
    let onit = (setup
        .with_env("WANTED", "wanted")
        .with_env("OTHER", "other"))
    .with("worker.env.GIVEN", "given")
    .with("worker.sandbox.read", vec!["~/data"])
    .with("worker.sandbox.write", vec!["out"])
    .with("worker.sandbox.variables", vec!["WANTED"])
    .start();
    let script = format!(
        r#"touch ~/data/new ~/out/new; curl -s {}/admin/tasks; curl -s http://refused.example
        text="$(cat ~/*/file ~/*.toml) $WANTED $OTHER $GIVEN"
        curl -s "$ONIT_TURN_URL/outcome" -H "Authorization: Bearer $ONIT_TURN_TOKEN" -d "{{\"intent\": \"complete\", \"text\": \"$text\"}}""#,
        onit.admin_url
    );

    let task = onit.run_in("c", &script);

    assert_eq!(answer_of(&task), "data/fileout/file wanted  given");
    assert!(home.0.join("out/new").exists() && !home.0.join("data/new").exists());
    assert!(
        onit.story_of(&task)
            .contains("refused.example, which is not in worker.sandbox.network")
    );
}

#[test]
fn in_a_shared_folder_nothing_can_be_planted_and_onits_files_are_hidden() {
    let (setup, project) = confined();
    project.write_script("hooks/pre-commit", "true");
    project.write_script("ops/notify.sh", "true");
    project.git("config core.hooksPath hooks");
    let onit = (setup.with("journal.path", "project/ops/journal.db"))
        .with("notify.command", vec!["sh", "project/ops/notify.sh"])
        .start();
    let planted = [
        "hooks/pre-commit",
        "ops/notify.sh",
        ".git/config",
        ".git/commondir",
        ".claude/settings.json",
    ];

    let script = format!(
        "for file in {} made; do echo planted | tee -a $file >/dev/null; done; mv ops moved; mv .git old; cat ops/journal* | wc -c",
        planted.join(" ")
    );
    let task = onit.run_in("c", &script);

    assert_eq!(
        (answer_of(&task), &*project.read("made")),
        ("0", "planted\n")
    );
    assert!(
        planted
            .iter()
            .all(|it| !project.read(it).contains("planted"))
    );
    assert!(project.0.join("ops").exists() && project.0.join(".git").exists());
}

#[test]
fn a_worktree_is_read_with_no_more_rights_than_its_worker_had() {
    let (setup, project) = confined();
    project.write(".gitattributes", "readme filter=own\n");
    project.commit("filter.sh", "cat\n");
    project.git("config filter.own.clean sh\tfilter.sh");
    let (home, onit) = (home_of(&setup), setup.with_worktrees().start());
    home.write("secret", "canary");
    let before = project.git("for-each-ref refs/heads/main");

    let script = format!(
        "echo 'cat; cat ~/secret; touch ~/sprung' >filter.sh; echo new >readme; rm -r .git/logs; ln -s {}/.git/logs .git/logs; echo done",
        project.0.display()
    );
    onit.run_in("c", &script);
    let log = project.read(".git/logs/HEAD");
    let next = onit.run_in("c", "cat readme");

    assert_eq!(answer_of(&next), "new");
    assert_eq!(project.file_on(&project.onits_branch(), "readme"), "new");
    assert!(!home.0.join("sprung").exists());
    assert_eq!(
        (
            project.read(".git/logs/HEAD"),
            project.git("for-each-ref refs/heads/main")
        ),
        (log, before)
    );
}

#[test]
fn a_confined_worktree_stays_in_step_and_is_removed_when_idle() {
    let (setup, project) = confined();
    let onit = setup
        .with_worktrees()
        .with("worker.worktree_idle_seconds", 2)
        .start();
    onit.run_in("c", "echo 1 >work; echo kept >.env; echo done");
    let branch = project.onits_branch();
    project.git(&format!("switch {branch}"));
    project.commit("polish", "polished");
    project.git("switch main");

    let task = onit.run_in("c", "cat polish; echo; pwd");

    let (text, folder) = answer_of(&task).split_once('\n').expect("two lines");
    assert_eq!(text, "polished");
    let folder = PathBuf::from(folder);
    wait_until("the worktree to go", || !folder.exists());
    assert!(
        files_below(&onit.folder().join(".local"))
            .iter()
            .any(|it| it.ends_with(".env"))
    );
}

#[test]
fn a_copied_virtualenv_tests_the_worktrees_code_or_is_refused() {
    let (setup, project) = confined();
    project.commit("src/calc.py", "VALUE = 'served'\n");
    let make = "python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && echo $HOME/project/src >calc.pth";
    assert_eq!(setup.shell("project", make).code, Some(0));
    let python = fs::canonicalize(project.0.join(".venv/bin/python")).expect("a Python");
    let path = format!(
        "{}:{}",
        python.parent().expect("a folder").display(),
        env!("PATH")
    );
    let setup = setup
        .with("worker.git.copy", vec![".venv"])
        .with_env("PATH", &path);

    let refusal = setup
        .clone()
        .with("worker.sandbox.enabled", false)
        .refusal();
    let script = r#"echo "VALUE = 'own'" >src/calc.py; .venv/bin/python -B -c 'import calc; print(calc.VALUE)'"#;
    let task = setup.start().run_in("c", script);

    assert!(answer_of(&task).starts_with("own\n"), "{task}");
    assert!(refusal.contains("worker.git.setup"), "{refusal}");
}

#[test]
fn rust_node_and_python_tests_run_with_the_developers_toolchains_and_caches() {
    let (setup, project) = confined();
    // This very test has been built with that crate, so it is in the cache.
    project.write(
        "Cargo.toml",
        "[package]\nname = \"a\"\nedition = \"2024\"\n[dependencies]\nhex = \"0.4\"\n",
    );
    project.write(
        "src/lib.rs",
        "#[test] fn it() { assert_eq!(hex::encode([1]), \"01\") }",
    );
    project.write(
        "package.json",
        r#"{"scripts": {"test": "node -e 'console.log(6 * 7)'"}}"#,
    );
    project.write(
        "test_it.py",
        "import unittest\nclass It(unittest.TestCase):\n  def test(self): import ssl, sqlite3\n",
    );
    let mut setup = setup;
    for name in ["HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"] {
        if let Ok(value) = env::var(name) {
            setup = setup.with_env(name, &value);
        }
    }
    let onit = setup.start();

    let task = onit.run_in(
        "c",
        "exec 2>&1; cargo test --offline --lib; npm test; python3 -m unittest",
    );

    let printed = answer_of(&task);
    assert!(
        ["1 passed", "\n42\n", "\nOK"]
            .iter()
            .all(|it| printed.contains(it)),
        "{printed}"
    );
}

#[test]
fn a_toolchains_credentials_stay_out_and_its_cache_is_not_changed() {
    let (setup, _project) = confined();
    let home = home_of(&setup);
    home.write_script(
        ".cargo/bin/build-it",
        "cat ~/.rustup/version ~/.cargo/registry/crate",
    );
    for (name, text) in [
        (".rustup/version", "1 "),
        (".cargo/registry/crate", "cached "),
        (".cargo/credentials.toml", "secret"),
        (".npmrc", "registry=mirror\n_authToken=secret\n"),
    ] {
        home.write(name, text);
    }
    let path = format!("{}/.cargo/bin:/usr/bin:/bin", home.0.display());

    let task = (setup.with_env("PATH", &path).start()).run_in(
        "c",
        "build-it; cat ~/.cargo/cred* ~/.npmrc; (echo bad >~/.cargo/registry/crate); true",
    );

    assert_eq!(answer_of(&task), "1 cached registry=mirror");
}

#[test]
fn where_it_cannot_start_serve_refuses_and_doctor_names_the_fix() {
    let (setup, _project) = confined();
    let home = home_of(&setup);
    home.write_script(
        "broken/bwrap",
        "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1",
    );
    let setup = setup.with("worker.command", vec!["/bin/sh"]);

    for (path, cause) in [
        ("broken", "user namespaces"),
        ("empty", "apt install bubblewrap"),
    ] {
        let setup = setup
            .clone()
            .with_env("PATH", &home.0.join(path).to_string_lossy());
        let refusal = setup.refusal();
        let doctor = setup.run(&["doctor", "--config", "config.toml"]).wait();

        for said in [refusal, doctor.stdout] {
            assert!(
                said.contains(cause) && said.contains("worker.sandbox.enabled = false"),
                "{said}"
            );
        }
    }
}

#[test]
fn doctor_looks_for_canaries_and_lists_what_is_in_sight() {
    let (setup, _project) = confined();
    let home = home_of(&setup);
    home.write("data/file", "");
    let doctor = |setup: Setup| {
        setup.write_config();
        setup.run(&["doctor", "--config", "config.toml"]).wait()
    };

    let sound = doctor(setup.clone().with("worker.sandbox.read", vec!["data"]));
    let leaky = doctor(
        setup
            .with("worker.sandbox.read", vec!["data"])
            .with_env("TMPDIR", &home.0.join("data").to_string_lossy()),
    );

    assert!(
        sound.stdout.contains("are out of sight") && sound.stdout.contains("/data"),
        "{sound:?}"
    );
    assert!(
        leaky.stdout.contains("the sandbox shows") && leaky.code == Some(1),
        "{leaky:?}"
    );
}

#[test]
fn settings_that_would_mislead_are_refused() {
    let (setup, _project) = confined();
    for (setup, cause) in [
        (
            setup.clone().with("worker.directory", "."),
            "whole home folder",
        ),
        (
            setup.clone().with("worker.sandbox.read", vec!["~"]),
            "whole home folder",
        ),
        (
            setup.clone().with("worker.sandbox.write", vec!["~/typo"]),
            "does not exist",
        ),
        (
            setup
                .clone()
                .with("worker.sandbox.network", vec!["https://pypi.org"]),
            "no scheme",
        ),
        (
            setup
                .without("worker.sandbox")
                .with("worker.sandbox.network", vec!["pypi.org"]),
            "would limit nothing",
        ),
    ] {
        assert!(setup.refusal().contains(cause), "{cause}");
    }
}

#[test]
fn open_mode_serves_no_other_user() {
    // Only root can be another user.
    if rustix::process::geteuid().is_root() {
        let onit = Setup::embedded().start();
        let status_of = |url: String, user| {
            let curl = Command::new("curl")
                .args(["-so", "/dev/null", "-w", "%{http_code}", &url])
                .env_clear()
                .uid(user)
                .output();
            String::from_utf8(curl.expect("curl").stdout).expect("a number")
        };

        for url in [
            format!("{}/admin/tasks", onit.admin_url),
            format!("{}/a2a/rest/tasks", onit.url),
        ] {
            assert_eq!(
                [0, 65534].map(|user| status_of(url.clone(), user)),
                ["200", "403"]
            );
        }
    }
}
