//! A task's change: as a patch, and as commits that are made however its turn ends.

use std::fs;

use crate::support::*;

const EVERY_KIND_OF_EDIT: &str = r"mv readme renamed; printf '\0\377' >binary; printf 'caf\351\r\n' >'latin é'; chmod +x run; ln -s run link; echo x >.env; echo done";

fn patching() -> Setup {
    let setup = Setup::embedded().with("worker.directory", "project");
    setup.with("worker.git.patch", true)
}

#[test]
fn the_patches_of_one_context_apply_in_turn() {
    let setup = patching();
    let (project, _origin) = Repository::with_origin(&setup);
    project.commit("run", "true\n");
    let (mine, onit) = (project.clone_as("mine"), setup.start());

    let first = onit.run_in("c", EVERY_KIND_OF_EDIT);
    let unchanged = onit.run_in("c", "echo done");
    let last = onit.run_in("c", "echo more >>renamed; rm binary; echo done");

    assert_eq!(first["artifacts"][0]["name"], "changes");
    assert_eq!(unchanged["artifacts"][0]["name"], "answer");
    assert_eq!(changes_of(&last)["files"], json!(["binary", "renamed"]));
    mine.apply(&first);
    assert_eq!(fs::read(mine.0.join("binary")).ok(), Some(vec![0, 255]));
    assert!(!mine.0.join(".env").exists());
    mine.apply(&last);
    mine.git("add --all");
    let head = changes_of(&last)["head"].as_str().expect("a commit");
    assert_eq!(
        mine.git("write-tree"),
        project.git(&format!("rev-parse {head}^{{tree}}"))
    );
}

#[test]
fn the_users_index_and_edits_stay_untouched_and_out_of_it() {
    let setup = patching().with("journal.path", "project/journal.db");
    let (project, _origin) = Repository::with_origin(&setup);
    project.write("staged", "mine");
    project.git("add staged");
    project.write("readme", "edited\n");
    project.write("untracked", "mine");
    project.write(".env", "KEY=1");
    let state = || {
        (
            fs::read(project.0.join(".git/index")).ok(),
            project.git("for-each-ref refs/heads/main refs/remotes"),
        )
    };
    let (before, onit) = (state(), setup.start());

    let task = onit.run_in("c", "echo untracked >.gitignore; echo new >new; echo done");

    assert_eq!(changes_of(&task)["files"], json!([".gitignore", "new"]));
    assert_eq!(state(), before);
}

#[test]
fn a_patch_spans_a_question_and_leaves_out_what_others_did_meanwhile() {
    let setup = patching();
    let (project, _origin) = Repository::with_origin(&setup);
    let onit = setup.start();
    let asked = onit.run_in("a", "echo 1 >first; outcome ask_caller Which");

    onit.run_in("b", "echo other >other; echo done");
    project.write("readme", "the user's");
    onit.say(id_of(&asked), "echo 2 >second; echo done");

    let task = onit.wait_for_state(id_of(&asked), "COMPLETED");
    assert_eq!(task["artifacts"].as_array().map(Vec::len), Some(2));
    assert_eq!(changes_of(&task)["files"], json!(["first", "second"]));
}

#[test]
fn a_change_that_is_undone_after_a_question_leaves_no_patch() {
    let setup = patching();
    let _repositories = Repository::with_origin(&setup);
    let onit = setup.start();
    let asked = onit.run_in("a", "echo 1 >first; outcome ask_caller Which");

    onit.say(id_of(&asked), "rm first; echo done");

    let task = onit.wait_for_state(id_of(&asked), "COMPLETED");
    assert_eq!(changes_of(&asked)["files"], json!(["first"]));
    assert_eq!(task["artifacts"][0]["parts"][0]["data"]["files"], json!([]));
}

#[test]
fn a_patch_has_the_edits_of_an_attempt_that_a_crash_cut_off() {
    let setup = patching();
    let _repositories = Repository::with_origin(&setup);
    let onit = setup.start();
    let id = onit.start_task(r#"echo >"attempt$ONIT_ATTEMPT"; pause; echo done"#);
    onit.paused_turn(&id, 1);

    let onit = onit.kill().start();
    onit.paused_turn(&id, 2).resume();

    let task = onit.wait_for_state(&id, "COMPLETED");
    assert_eq!(changes_of(&task)["files"], json!(["attempt1", "attempt2"]));
}

#[test]
fn a_large_patch_arrives_and_one_past_the_limit_is_left_out_with_a_word() {
    let setup = patching();
    let (project, _origin) = Repository::with_origin(&setup);
    let (mine, onit) = (project.clone_as("mine"), setup.start());

    let large = onit.run_in(
        "a",
        "seq 300000 >numbers; for n in $(seq 900); do echo >file$n; done; echo done",
    );
    let too_large = onit.run_in("b", "seq 2000000 >numbers; echo done");

    mine.apply(&large);
    assert!(mine.read("numbers").ends_with("\n300000\n"));
    assert_eq!(
        changes_of(&large)["files"].as_array().map(Vec::len),
        Some(901)
    );
    assert!(answer_of(&too_large).ends_with("too large: the limit is 12 MiB."));
    assert_eq!(
        too_large["artifacts"][0]["parts"][0]["data"]["files"],
        json!(["numbers"])
    );
}

#[test]
fn a_commit_is_named_after_the_request_the_task_and_the_caller() {
    let setup = Setup::embedded().with_worktrees();
    let (project, _origin) = Repository::with_origin(&setup);
    let onit = setup.start();

    let asked = onit.run_in("c", "Fix the build\n\necho 1 >a; outcome ask_caller Which");
    onit.say(id_of(&asked), "echo 2 >a; echo done");

    onit.answer_to(id_of(&asked));
    let format = "--format=%s%n%(trailers:only)";
    let log = project.git(&format!("log {format} main..{}", project.onits_branch()));
    let message = format!(
        "Fix the build\nOnit-Task: {}\nOnit-Caller: anonymous",
        id_of(&asked)
    );
    assert_eq!(log, format!("{message}\n\n{message}"));
}

#[test]
fn the_edits_of_a_turn_that_fails_or_times_out_are_committed_before_the_outcome() {
    for (ending, seconds, cause) in [
        ("exit 3", 600, "The worker exited with status 3."),
        ("pause", 5, "The work timed out."),
    ] {
        let setup = Setup::embedded().with_worktrees();
        let (project, origin) = Repository::with_origin(&setup);
        let setup = setup.with("worker.git.push", "origin");
        let onit = setup.with("worker.timeout_seconds", seconds).start();

        let task = onit.run_in("c", &format!("echo half >work; {ending}"));

        let branch = project.onits_branch();
        assert_eq!(status_text(&task), format!("{cause}\n\nBranch: {branch}"));
        assert_eq!(project.file_on(&branch, "work"), "half");
        assert_eq!(origin.onits_branch(), "");
    }
}

#[test]
fn the_edits_of_a_canceled_turn_are_committed_and_the_task_names_the_branch() {
    let setup = Setup::embedded().with_worktrees();
    let (project, _origin) = Repository::with_origin(&setup);
    let onit = setup.start();
    let id = onit.start_task("echo half >work; pause");
    onit.paused_turn(&id, 1);

    let canceled = onit.call("CancelTask", json!({ "id": id }));

    onit.wait_until_idle();
    let branch = project.onits_branch();
    assert_eq!(project.file_on(&branch, "work"), "half");
    assert_eq!(canceled["result"]["metadata"]["onit.branch"], branch);
    assert_eq!(onit.inspect(&id)["branch"], branch);
}

#[test]
fn work_is_committed_before_a_peer_is_asked_and_a_parked_task_publishes_nothing() {
    let peer = Setup::embedded().start();
    let setup = Setup::embedded().with_worktrees();
    let (project, origin) = Repository::with_origin(&setup);
    let setup = setup.with_peer("b", &peer.url, "unused-token-0000");
    let onit = setup.with("worker.git.push", "origin").start();

    let id = onit.start_task("echo draft >work; delegate b pause; pause; echo waiting");

    let turn = onit.paused_turn(&id, 1);
    assert_eq!(project.file_on(&project.onits_branch(), "work"), "draft");
    turn.resume();
    onit.wait_for_phase(&id, "parked");
    wait_until("the slot", || onit.actors()["supervisor"]["running"] == 0);
    assert_eq!(origin.onits_branch(), "");
}

#[test]
fn files_folders_and_links_can_take_each_others_place() {
    let setup = patching();
    let (project, _origin) = Repository::with_origin(&setup);
    project.commit("to_link/a", "1");
    project.commit("to_file/a", "2");
    let (mine, onit) = (project.clone_as("mine"), setup.start());

    let task = onit.run_in(
            "c",
            "rm -r readme to_file; mkdir readme; echo 3 >readme/a; echo 4 >to_file; mv to_link moved; ln -s moved to_link; echo done",
        );

    mine.apply(&task);
    let files = ["to_link/a", "readme/a", "to_file"].map(|it| mine.read(it));
    assert_eq!(files, ["1", "3\n", "4\n"]);
    assert!(mine.0.join("to_link").is_symlink());
    assert!(!answer_of(&task).contains("not on it"), "{task}");
}

#[test]
fn mixed_line_endings_get_into_the_patch_whatever_git_is_set_to_refuse() {
    let setup = patching();
    let (project, _origin) = Repository::with_origin(&setup);
    project.git("config core.autocrlf input");
    project.git("config core.safecrlf true");

    let task = setup
        .start()
        .run_in("c", r"printf 'a\r\nb\n' >mixed; echo done");

    assert_eq!(changes_of(&task)["files"], json!(["mixed"]));
}
