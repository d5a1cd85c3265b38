//! Agents of one onit, delegating to each other.

use std::fs;

use crate::support::*;

/// Polls are too rare to happen, so a result must wake its delegator by itself.
fn team() -> Setup {
    let setup = Setup::embedded().with_named_agent("reviewer");
    setup
        .with("worker.peers", vec!["reviewer"])
        .with("delegation.poll_seconds", 3600)
}

/// The reviewer pauses, whatever it is told.
fn in_one_repository() -> (Setup, Repository) {
    let setup = team()
        .with_worktrees()
        .with("agents.reviewer.env.SCRIPT", "pause")
        .with("agents.reviewer.directory", "project")
        .with("agents.reviewer.workspace", "worktree");
    let (project, _) = Repository::with_origin(&setup);
    (setup, project)
}

/// The reviewer's tasks, oldest first, once there are so many.
#[track_caller]
fn reviews(onit: &Onit, count: usize) -> Vec<Value> {
    wait_for("the reviewer's tasks", || {
        let page = onit.admin("/admin/tasks?agent=reviewer").json();
        let tasks: Vec<_> = page["tasks"].as_array()?.iter().rev().cloned().collect();
        (tasks.len() == count).then_some(tasks)
    })
}

#[test]
fn a_question_and_a_result_come_back_through_a_crash() {
    let onit = team().start();
    let id = onit.start_task("delegate reviewer 'pause; outcome ask_caller Which'");
    let theirs = id_of(&reviews(&onit, 1)[0]).to_owned();
    onit.paused_turn(&theirs, 1);
    onit.wait_for_phase(&id, "parked");
    let onit = onit.kill().start();

    onit.paused_turn(&theirs, 2).resume();
    let asked = onit.paused_turn(&id, 2);
    assert_eq!(asked.results()[0]["text"], "Which");
    asked
        .call(
            "delegate",
            json!({ "peer": "reviewer", "task_id": theirs, "text": "echo reviewed" }),
        )
        .json();
    asked.resume();

    let told = onit.paused_turn(&id, 3);
    assert_eq!(told.results()[0]["text"], "reviewed");
    assert_eq!(reviews(&onit, 1)[0]["caller"], "anonymous");
    assert_eq!(
        onit.at("reviewer").call("GetTask", json!({ "id": theirs }))["error"]["code"],
        -32001
    );
}

#[test]
fn delegations_made_together_run_together_and_a_later_one_goes_on_in_the_first_context() {
    let onit = team().start();
    let id = onit.start_task("delegate reviewer 'pause 1'; delegate reviewer 'pause 2'");
    let both = reviews(&onit, 2);
    let turns = [0, 1].map(|index| onit.paused_turn(id_of(&both[index]), 1));
    turns.iter().for_each(|it| it.complete("fine"));
    for task in &both {
        wait_until("a review", || {
            onit.inspect(id_of(task))["state"] == "completed"
        });
    }

    let woken = onit.paused_turn(&id, 2);
    woken
        .call(
            "delegate",
            json!({ "peer": "reviewer", "text": "echo again" }),
        )
        .json();
    let third = reviews(&onit, 3).remove(2);
    onit.start_task("delegate reviewer 'echo other'");
    let other = reviews(&onit, 4).remove(3);

    let context = |task: &Value| task["context_id"].clone();
    assert!(both.iter().any(|it| context(it) == context(&third)));
    assert!(both.iter().all(|it| context(it) != context(&other)));
}

#[test]
fn only_a_listed_agent_is_a_peer_and_a_cancel_reaches_it() {
    let onit = team().with_named_agent("tester").start();
    let id = onit.start_task("delegate reviewer pause; pause");
    let (ours, theirs) = (onit.paused_turn(&id, 1), reviews(&onit, 1).remove(0));
    let review = onit.paused_turn(id_of(&theirs), 1);

    assert_ne!(
        ours.call("delegate", json!({ "peer": "tester", "text": "true" }))
            .status,
        200
    );
    onit.cancel_as_operator(&id);

    review.wait_until_gone();
    assert_eq!(onit.inspect(id_of(&theirs))["state"], "canceled");
}

#[test]
fn a_reviewer_starts_from_the_delegators_work_in_each_round_and_is_told_its_base() {
    let (setup, project) = in_one_repository();
    let (onit, base) = (setup.start(), project.git("rev-parse HEAD"));
    let id = onit.start_task("echo first >readme; delegate reviewer Review; pause");
    let folder = |turn: &Turn| std::path::PathBuf::from(turn.env("PWD").expect("a folder"));
    let mut coder = onit.paused_turn(&id, 1);

    for (round, text) in [(1, "first\n"), (2, "second\n")] {
        let review = onit.paused_turn(id_of(&reviews(&onit, round)[round - 1]), 1);
        assert_ne!(folder(&review), folder(&coder));
        assert_eq!(
            fs::read_to_string(folder(&review).join("readme")).expect("a file"),
            text
        );
        assert_eq!(review.env("ONIT_BASE_COMMIT").as_ref(), Some(&base));
        assert!(
            review
                .input()
                .contains(&format!("-original\n+{}", text.trim())),
            "{}",
            review.input()
        );
        fs::write(folder(&review).join("notes"), text).expect("a file");
        review.complete("Change it.");
        coder.resume();
        coder = onit.paused_turn(&id, round + 1);
        fs::write(folder(&coder).join("readme"), "second\n").expect("a file");
        coder
            .call(
                "delegate",
                json!({ "peer": "reviewer", "text": "Review again" }),
            )
            .json();
    }
    assert_eq!(project.read("readme"), "original\n");
}

#[test]
fn a_worker_in_a_shared_folder_is_told_that_its_edits_are_not_handed_over() {
    let (setup, _project) = in_one_repository();
    let onit = setup.without("worker.workspace").start();
    let turn = onit.paused_turn(&onit.start_task("echo new >added; pause"), 1);

    let answer = turn.call("delegate", json!({ "peer": "reviewer", "text": "Review" }));

    assert!(answer.json()["note"].is_string());
    let review = onit.paused_turn(id_of(&reviews(&onit, 1)[0]), 1);
    let added = format!("{}/added", review.env("PWD").expect("a folder"));
    assert!(fs::metadata(added).is_err());
}

#[test]
fn a_caller_cannot_choose_the_commit_that_a_turn_starts_from() {
    let (setup, project) = in_one_repository();
    let old = project.git("rev-parse HEAD");
    project.commit("readme", "newer\n");
    let onit = setup.start();
    let mut params = user_message("cat readme");
    params["message"]["parts"][0]["metadata"] =
        json!({ "onit.handover": { "base": old, "head": old } });

    let task = onit.call("SendMessage", params)["result"]["task"].take();

    assert!(answer_of(&task).starts_with("newer"), "{task}");
}

#[test]
fn the_files_of_a_local_and_of_a_remote_peer_reach_the_worker() {
    let attach = r#"call outcome '{"intent":"complete","text":"See it.","artifacts":[{"parts":[{"raw":"aGk=","filename":"../report.txt"}]}]}'"#;
    let remote = Setup::embedded().with("worker.env.SCRIPT", attach).start();
    let setup = team().with("agents.reviewer.env.SCRIPT", attach);
    let onit = setup.with_peer("far", &remote.url, "unused").start();

    for peer in ["reviewer", "far"] {
        let id = onit.start_task(&format!("delegate {peer} Report"));

        let result = onit.paused_turn(&id, 2).results().remove(0);
        let path = result["files"][0]["path"]
            .as_str()
            .unwrap_or_else(|| panic!("{result}"));
        assert_eq!(fs::read_to_string(path).expect("a file"), "hi");
    }
}

#[test]
fn a_reviewer_does_not_keep_work_that_the_delegator_has_taken_back() {
    let (setup, _) = in_one_repository();
    let onit = setup.start();
    let id = onit.start_task("echo a >readme; delegate reviewer 1; pause; echo b >readme; delegate reviewer 2; pause; echo a >readme; delegate reviewer 3; pause");

    for (round, text) in [(1, "a\n"), (2, "b\n"), (3, "a\n")] {
        let task = reviews(&onit, round).remove(round - 1);
        let review = onit.paused_turn(id_of(&task), 1);
        let folder = std::path::PathBuf::from(review.env("PWD").expect("a folder"));
        assert_eq!(
            fs::read_to_string(folder.join("readme")).expect("a file"),
            text
        );
        fs::write(folder.join("notes"), text).expect("a file");
        review.complete("Seen.");
        wait_until("the review", || {
            onit.inspect(id_of(&task))["state"] == "completed"
        });
        onit.paused_turn(&id, 1).resume();
    }
}

#[test]
fn a_delegation_goes_on_when_a_reload_takes_its_peer_off_the_list() {
    let mut onit = team().start();
    let id = onit.start_task("delegate reviewer pause");
    let review = onit.paused_turn(id_of(&reviews(&onit, 1)[0]), 1);
    onit.wait_for_phase(&id, "parked");

    onit.edit(|it| it.without("worker.peers"));
    onit.operate("reload");
    review.complete("Fine.");

    assert_eq!(onit.paused_turn(&id, 2).results()[0]["text"], "Fine.");
}

#[test]
fn a_callers_delegations_wait_for_room_under_its_limit() {
    let setup = team()
        .with("server.max_open_tasks", 2)
        .with("delegation.poll_seconds", 0.05);
    let onit = setup.start();
    let id =
        onit.start_task("for n in 1 2 3; do delegate reviewer \"pause; echo $n\"; done; pause");
    onit.paused_turn(&id, 1);
    wait_until("the third to be held back", || {
        onit.inspect(&id)["timeline"]
            .to_string()
            .contains("too many open")
    });

    onit.paused_turn(id_of(&reviews(&onit, 2)[0]), 1).resume();

    reviews(&onit, 3);
}

#[test]
fn a_question_is_canceled_only_once_its_delegator_has_ended() {
    let onit = team().with("delegation.poll_seconds", 0.05).start();
    let state_of = |task: &Value| onit.inspect(id_of(task))["state"].clone();
    onit.start_task("delegate reviewer 'outcome ask_caller Which'; pause");
    let heard = reviews(&onit, 1).remove(0);
    wait_until("its question", || state_of(&heard) == "input_required");
    let id = onit.start_task(
        "delegate reviewer 'pause; outcome ask_caller Which'; pause; outcome complete Done",
    );
    let orphan = reviews(&onit, 2).remove(1);
    let turn = onit.paused_turn(id_of(&orphan), 1);
    onit.paused_turn(&id, 1).resume();
    onit.wait_for_state(&id, "COMPLETED");

    turn.resume();

    wait_until("its end", || state_of(&orphan) == "canceled");
    assert_eq!(state_of(&heard), "input_required");
}
