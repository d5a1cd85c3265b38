//! What is in a delivered change and its history, and what must stay out.

use crate::support::*;

#[test]
fn a_patch_has_the_edits_of_a_failed_task_unless_they_were_discarded() {
    let (setup, _project, origin) = pushing();
    let onit = setup.start();
    onit.run_in("c", "echo >failed; exit 1");
    let asked = onit.run_in(
        "c",
        "echo >unwanted; echo x >readme; outcome ask_caller Which",
    );

    onit.operate(&format!("cancel {} --discard", id_of(&asked)));
    let task = onit.run_in("c", "echo >last; ls");

    assert!(
        answer_of(&task).starts_with("failed\nlast\nreadme\n"),
        "{task}"
    );
    assert_eq!(changes_of(&task)["files"], json!(["failed", "last"]));
    assert_eq!(origin.file_on(&origin.onits_branch(), "readme"), "original");
}

#[test]
fn an_ignored_file_is_in_only_if_it_was_added_by_force() {
    let (setup, _project, _origin) = pushing();

    let script = "mkdir node_modules; echo >node_modules/a; echo >node_modules/b; git add -f node_modules/b; echo done";
    let task = setup.start().run_in("c", script);

    assert_eq!(changes_of(&task)["files"], json!(["node_modules/b"]));
}

#[test]
fn nothing_private_is_delivered_under_any_name_or_in_any_commit() {
    let (setup, project, origin) = pushing();
    project.write(".env", "# Keys\nKEY=the-operators-secret\nDEBUG=0\n");
    let onit = (setup.with("worker.git.copy", vec![".env"]))
        .with(
            "worker.git.setup",
            vec!["sh", "-c", "mkdir venv; echo >venv/python"],
        )
        .start();

    for (slip, named) in [
        ("cp .env env.bak", "env.bak"),
        ("sed s/=0/=1/ .env >config", "config"),
        ("git add -f .env; git commit -qm Mine", ".env"),
        ("echo >venv/package", "venv"),
        (
            "cp .env old; git add old; git commit -qm Mine; git rm -q old",
            "",
        ),
    ] {
        let task = onit.run_in(slip, &format!("{slip}; echo >work; echo done"));

        assert_eq!(changes_of(&task)["files"], json!(["work"]), "{task}");
        assert_eq!(
            changes_of(&task)["left_out"][0]["path"]
                .as_str()
                .unwrap_or_default(),
            named
        );
    }
    assert!(!origin.git("log --all --patch").contains("secret"));
}

#[test]
fn a_file_in_lfs_reaches_the_remote_and_the_caller_as_its_content() {
    let (setup, project, origin) = pushing();
    project.git("lfs install --skip-repo");
    project.git(&format!(
        "remote set-url origin file://{}",
        origin.0.display()
    ));
    project.write(
        ".gitattributes",
        "*.bin filter=lfs diff=lfs merge=lfs -text\n",
    );
    project.commit("model.bin", "old\n");
    project.git("lfs push origin main");
    project.git("push origin main");
    let (mine, onit) = (origin.clone_as("mine"), setup.start());

    let line = format!(
        "onit send 'echo new >>model.bin; echo done' --apply --to {}",
        onit.url
    );
    let exit = onit.setup.shell("mine", &line);

    assert_eq!(mine.read("model.bin"), "old\nnew\n", "{exit:?}");
    let branch = origin.onits_branch();
    assert!(
        origin
            .file_on(&branch, "model.bin")
            .starts_with("version https://git-lfs")
    );
    let colleague = origin.clone_as("colleague");
    colleague.git(&format!("switch {branch}"));
    assert_eq!(colleague.read("model.bin"), "old\nnew\n");
}

#[test]
fn every_delivered_commit_is_signed_and_names_its_task_and_the_last_has_the_title() {
    let (setup, project, origin) = pushing();
    setup.shell(
        ".",
        r#"ssh-keygen -q -t ed25519 -N '' -f key && echo "me@localhost $(cat key.pub)" >signers"#,
    );
    let [key, signers] = ["key", "signers"].map(|it| setup.folder.join(it).display().to_string());
    for setting in [
        "commit.gpgsign true",
        "gpg.format ssh",
        "user.name Me",
        "user.email me@localhost",
        &format!("user.signingkey {key}"),
    ] {
        project.git(&format!("config {setting}"));
    }
    let outcome = r#"call outcome '{"intent": "complete", "text": "Done", "title": "Add b"}'"#;

    let onit = setup.start();
    let task = onit.run_in(
        "c",
        &format!("echo >a; git add a; git commit -qm Mine; echo >b; {outcome}"),
    );

    let format = "%G?|%s|%(trailers:key=Onit-Task,valueonly,separator=)";
    let log = origin.git(&format!(
        "-c gpg.ssh.allowedSignersFile={signers} log --format={format} main..{}",
        origin.onits_branch()
    ));
    assert_eq!(log, format!("G|Add b|{0}\nG|Mine|{0}", id_of(&task)));
}

#[test]
fn a_patch_far_past_the_limit_is_never_written_out() {
    let (setup, _project, _origin) = pushing();
    // No file may pass 20 MiB. This one packs into far less, and its patch would have 48.
    let onit = setup
        .under(&["sh", "-c", r#"ulimit -f 40960; exec "$@""#, "sh"])
        .start();

    let task = onit.run_in(
        "c",
        "for n in 1 2 3 4; do yes $n | head -c 8M >file$n; done; echo done",
    );

    assert!(
        answer_of(&task).ends_with("too large: the limit is 12 MiB."),
        "{task}"
    );
}
