//! A branch that colleagues push to, a base that moves, and a worker with git habits of its own.

use crate::support::*;

#[test]
fn a_colleagues_commit_is_kept_and_stays_out_of_the_patch() {
    let (setup, _project, origin) = pushing();
    let onit = setup.start();
    onit.run_in("c", "echo 1 >work; echo done");
    let branch = origin.onits_branch();
    origin.receive(&branch, "before", "seen");
    let mut params = without_waiting(user_message("cat before >work; pause; echo done"));
    params["message"]["contextId"] = "c".into();
    let task = onit.call("SendMessage", params)["result"]["task"].take();
    let turn = onit.paused_turn(id_of(&task), 1);

    origin.receive(&branch, "during", "");
    turn.resume();

    let task = onit.wait_for_state(id_of(&task), "COMPLETED");
    assert_eq!(changes_of(&task)["files"], json!(["work"]));
    assert_eq!(
        origin.files_on(&branch),
        ".gitignore before during readme work"
    );
    assert_eq!(origin.file_on(&branch, "work"), "seen");
}

#[test]
fn whatever_a_worker_does_to_its_history_its_tree_is_pushed_without_force() {
    for habit in [
        "git add -A; git commit -q --amend -m Amended",
        "git switch -qc mine; git add -A; git commit -qm Mine",
        "git switch -q --detach; git add -A; git commit -qm Detached",
        "git reset -q --soft HEAD~1",
        "git add -A; git commit -qm Mine; git rebase -q origin/main",
        "git add -A; git commit -qm Mine; git pull -q --no-rebase origin main",
        "git update-index --assume-unchanged work",
        "echo damaged >.git/index",
        "rm -rf .git",
        r"git reset -q $(printf 'tree %s\nparent %s\nauthor a\ncommitter a\n\nOdd' $(git rev-parse HEAD^{tree} HEAD) | git hash-object --literally -w -t commit --stdin)",
    ] {
        let (setup, _project, origin) = pushing();
        origin.git("config receive.denyNonFastForwards true");
        let onit = setup.start();
        onit.run_in("c", "echo 1 >work; echo done");
        origin.receive("main", "from_base", "");

        for round in ["2", "3"] {
            let step = if round == "2" { habit } else { "true" };
            let task = onit.run_in("c", &format!("echo {round} >work; {step}; echo done"));

            assert_eq!(
                changes_of(&task)["files"],
                json!(["work"]),
                "{habit}: {}",
                onit.story_of(&task)
            );
            assert_eq!(
                origin.file_on(&origin.onits_branch(), "work"),
                round,
                "{habit}"
            );
        }
    }
}

#[test]
fn an_unfinished_merge_is_never_delivered_and_a_later_turn_can_finish_it() {
    for ending in ["true", "git add -A", "git commit -qam Merged"] {
        let (setup, _project, origin) = pushing();
        let onit = setup.start();
        onit.run_in("c", "echo ours >readme; echo done");
        origin.receive("main", "readme", "theirs\n");
        let branch = origin.onits_branch();

        let left = onit.run_in("c", &format!("git merge origin/main; {ending}; echo done"));

        assert!(failure_of(&left).contains("conflicts in readme"), "{left}");
        assert_eq!(origin.file_on(&branch, "readme"), "ours");
        let mended = onit.run_in("c", "echo both >readme; echo done");
        assert_eq!(origin.file_on(&branch, "readme"), "both", "{mended}");
        origin.git(&format!("merge-base --is-ancestor main {branch}"));
    }
}

#[test]
fn a_conflict_with_a_colleague_goes_to_the_worker() {
    let (setup, _project, origin) = pushing();
    let onit = setup.start();
    onit.run_in("c", "echo 1 >work; echo done");
    let branch = origin.onits_branch();
    onit.run_in("c", "echo ours >work; exit 1");
    origin.receive(&branch, "work", "theirs\n");

    let task = onit.run_in(
        "c",
        r#"grep -c '^<<<' work; echo "$ONIT_FEEDBACK"; echo both >work"#,
    );

    let answer = answer_of(&task);
    assert!(
        answer.starts_with("1\n") && answer.contains("work"),
        "{answer}"
    );
    assert_eq!(origin.file_on(&branch, "work"), "both");
}

#[test]
fn the_users_own_commit_on_the_branch_is_taken_in() {
    let (setup, project, origin) = pushing();
    let onit = setup.start();
    onit.run_in("c", "echo 1 >work; echo done");
    let branch = project.onits_branch();
    project.git(&format!("switch {branch}"));
    project.commit("polish", "");

    onit.run_in("c", "echo 2 >work; echo done");

    assert_eq!(origin.files_on(&branch), ".gitignore polish readme work");
    assert_eq!(project.git("status --porcelain"), "");
}
