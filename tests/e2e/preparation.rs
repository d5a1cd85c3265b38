//! `worker.git.base`, `copy` and `setup`.

use std::fs;

use crate::support::*;

fn project() -> (Setup, Repository, Repository) {
    let setup = Setup::embedded().with_worktrees();
    let (project, origin) = Repository::with_origin(&setup);
    (setup, project, origin)
}

/// `$0` in the script is the test's folder.
fn setting_up(setup: Setup, script: &str) -> Setup {
    let folder = setup.folder.path().display().to_string();
    setup.with("worker.git.setup", vec!["sh", "-c", script, &folder])
}

#[test]
fn each_new_worktree_starts_from_the_base_as_the_origin_has_it_now() {
    let (setup, project, origin) = project();
    let onit = setup.with("worker.git.base", "origin/main").start();
    let teammate = origin.clone_as("teammate");

    for version in ["second", "third"] {
        teammate.commit("readme", version);
        teammate.git("push");
        assert!(answer_of(&onit.run_in(version, "cat readme")).starts_with(version));
    }

    assert_eq!(project.file_on("origin/main", "readme"), "original");
    assert_eq!(project.file_on("main", "readme"), "original");
    assert_eq!(project.git("for-each-ref refs/onit"), "");
    assert!(
        !project
            .read(".git/FETCH_HEAD")
            .contains(&origin.git("rev-parse main"))
    );
}

#[test]
fn conversations_that_start_together_all_get_the_base() {
    let (setup, _project, origin) = project();
    let teammate = origin.clone_as("teammate");
    teammate.commit("readme", "newer");
    teammate.git("push");
    let onit = setup.with("worker.git.base", "origin/main").start();

    let tasks = [(); 8].map(|()| onit.start_task("cat readme"));

    assert!(
        tasks
            .iter()
            .all(|id| onit.answer_to(id).starts_with("newer"))
    );
}

#[test]
fn copied_files_and_those_of_setup_are_there_and_never_committed() {
    let (setup, project, _origin) = project();
    project.write(".env", "KEY=1");
    project.write("local/notes é", "mine");
    let script = "cat .env >made; mkdir node_modules; echo >node_modules/a; echo noise >readme; echo >>$0/setups";
    let onit = setting_up(setup, script)
        .with("worker.git.copy", vec![".env", "local/", "absent"])
        .with("worker.git.patch", true)
        .start();

    let first = onit.run_in(
        "c",
        "cat made local/* node_modules/a; rm .gitignore; git add -A; echo >local/new",
    );
    let second = onit.run_in("c", "cat readme");

    assert!(answer_of(&first).starts_with("KEY=1mine\n\nBranch: "));
    assert_eq!(changes_of(&first)["files"], json!([".gitignore"]));
    assert!(answer_of(&second).starts_with("original"));
    let files = project.git(&format!(
        "ls-tree -r --name-only {}",
        project.onits_branch()
    ));
    assert_eq!(files, "readme");
    assert_eq!(onit.folder().read("setups"), "\n");
}

#[test]
fn setup_sees_the_base_even_when_a_worktree_is_made_again() {
    let (setup, project, _origin) = project();
    project.commit(
        "setup.sh",
        "cat readme >>\"$HOME/seen\"; git log --format=%s >>\"$HOME/seen\"",
    );
    let onit = setup
        .with("worker.git.setup", vec!["sh", "setup.sh"])
        .start();
    let first = onit.run_in(
        "c",
        "echo 'touch $HOME/agents' >setup.sh; echo changed >readme; pwd",
    );
    let seen = onit.folder().read("seen");

    fs::remove_dir_all(answer_of(&first).lines().next().expect("a folder")).expect("a worktree");
    let second = onit.run_in("c", "cat readme; git status --porcelain");

    assert!(answer_of(&second) == "changed", "{second}");
    assert_eq!(onit.folder().read("seen"), seen.repeat(2));
    assert!(!onit.folder().join("agents").exists());
}

#[test]
fn the_operator_alone_sees_why_setup_failed_and_the_next_task_tries_again() {
    let (setup, _project, _origin) = project();
    let onit = setting_up(
        setup,
        "[ -e $0/mended ] || { echo no-such-package; exit 7; }",
    )
    .start();

    let failed = onit.run_in("c", "echo ran");
    fs::write(onit.folder().join("mended"), "").expect("a file");

    assert_eq!(status_text(&failed), "The worker could not be started.");
    let story = onit.story_of(&failed);
    assert!(
        story.contains("worker.git.setup failed") && story.contains("7. no-such-package"),
        "{story}"
    );
    assert!(answer_of(&onit.run_in("c", "echo ran")).starts_with("ran"));
}

#[test]
fn the_operator_sees_why_a_fetch_failed_and_can_mend_it_without_a_restart() {
    let (setup, project, _origin) = project();
    let onit = setup.with("worker.git.base", "origin/main").start();
    project.git("remote set-url origin ../moved");

    let id = onit.start_task("echo ran");

    wait_until("the cause", || {
        onit.story_of(&json!({ "id": id }))
            .contains("'../moved' does not appear")
    });
    let doctor = onit
        .setup
        .run(&["doctor", "--config", "config.toml"])
        .wait();
    assert!(
        doctor.stdout.contains("worker.git.base cannot be reached"),
        "{doctor:?}"
    );
    project.git("remote set-url origin ../origin");
    assert_eq!(onit.answer_to(&id), "ran");
}

#[test]
fn a_slow_setup_holds_up_no_other_conversation_and_ends_with_its_task() {
    let (setup, _project, _origin) = project();
    let script = "mkdir $0/first 2>/dev/null || exit 0; echo $$ >$0/pid; while [ -d $0 ]; do sleep 0.1; done";
    let onit = setting_up(setup, script).start();
    let slow = onit.start_task("echo ran");
    let pid = wait_for("setup to start", || parse_pid(&onit.folder().read("pid")));

    assert!(answer_of(&onit.run_in("other", "echo ran")).starts_with("ran"));

    onit.cancel_as_operator(&slow);
    wait_until("setup to end", || !is_running(pid));
    assert_eq!(onit.runs(&slow), 0);
}

#[test]
fn settings_that_cannot_work_are_refused_at_the_start() {
    let (setup, _project, _origin) = project();
    for (setup, cause) in [
        (
            setup.clone().with("worker.git.copy", vec!["../.env"]),
            "inside the served folder",
        ),
        (
            setup.clone().with("worker.git.publish", vec!["true"]),
            "needs worker.git.push",
        ),
        (setup.clone().with("worker.git.push", "--force"), "hyphen"),
        (
            setup
                .clone()
                .with("worker.workspace", "shared")
                .with("worker.git.patch", true),
            "set worker.workspace = \"worktree\", or remove worker.git.patch",
        ),
        (
            Setup::embedded().with("worker.git.patch", true),
            "not in a git repository",
        ),
    ] {
        assert!(setup.refusal().contains(cause), "{cause}");
    }
}

#[test]
fn a_setup_that_is_mended_on_the_base_works_for_the_conversation_that_it_failed() {
    let (setup, project, _origin) = project();
    let onit = setting_up(setup, "[ -e mended ]").start();
    let failed = onit.run_in("c", "echo ran");

    project.commit("mended", "");

    assert_eq!(status_text(&failed), "The worker could not be started.");
    assert!(answer_of(&onit.run_in("c", "echo ran")).starts_with("ran"));
}

#[test]
fn the_operator_sees_which_step_hung() {
    let (setup, _project, _origin) = project();
    let setup = setting_up(setup, "while [ -d $0 ]; do sleep 0.1; done");
    let onit = setup.start();

    let task = json!({ "id": onit.start_task("echo ran") });

    wait_until("the step's name", || {
        onit.story_of(&task)
            .contains("Getting ready: worker.git.setup")
    });
}

#[test]
fn an_edit_to_a_file_of_setup_is_named_and_outlives_the_worktree() {
    let (setup, _project, _origin) = project();
    let setup = setting_up(setup, "echo 1 >'lock é'; echo 1 >untouched");
    let onit = setup.with("worker.worktree_idle_seconds", 1).start();

    let task = onit.run_in("c", "pwd; echo 2 >'lock é'");

    let answer = answer_of(&task);
    assert!(
        answer.ends_with("Left out: lock é (the operator's set-up put it there)."),
        "{answer}"
    );
    let worktree = std::path::Path::new(answer.lines().next().expect("a folder"));
    wait_until("the worktree to go", || !worktree.exists());
    let data_folder = worktree.ancestors().nth(2).expect("a folder");
    let kept = files_below(&data_folder.join("leftovers"));
    let kept: Vec<_> = kept.iter().flat_map(fs::read_to_string).collect();
    assert_eq!(kept, ["2\n"]);
}
