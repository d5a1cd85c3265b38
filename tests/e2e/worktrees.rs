//! `worker.workspace = "worktree"`, with real git.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::support::*;

fn project() -> (StandIn, Setup, Repository) {
    let inkbox = StandIn::start();
    let setup = Setup::inkbox(&inkbox).with_worktrees();
    let repository = Repository::empty(&setup);
    repository.commit("app/readme", "original");
    (inkbox, setup, repository)
}

fn tidying_at_once(setup: Setup) -> Setup {
    setup.with("worker.worktree_idle_seconds", 0.05)
}

/// The answer, and the branch if it names one.
#[track_caller]
fn result_of(task: &Task) -> (String, String) {
    let outcome = task.ends_as("completed");
    let (answer, rest) = outcome.split_once("\n\n").unwrap_or((&outcome, ""));
    let branch = rest.strip_prefix("Branch: ").unwrap_or(rest);
    (answer.into(), branch.into())
}

#[track_caller]
fn continue_after(inkbox: &StandIn, onit: &Onit, earlier: &Task, text: &str) -> (String, String) {
    let task = inkbox.create_beside(earlier, text);
    onit.admit(&task);
    result_of(&task)
}

fn leftovers(worktree: &str) -> Vec<PathBuf> {
    files_below(
        &Path::new(worktree)
            .ancestors()
            .nth(2)
            .expect("a data folder")
            .join("leftovers"),
    )
}

#[test]
fn parallel_conversations_edit_the_same_file_apart() {
    let (_inkbox, setup, repository) = project();
    let onit = setup.start();
    let names = ["a", "b", "c", "d"];
    let script = |name| format!("echo {name} >app/readme; pause; cat app/readme");
    let tasks = names.map(|name| onit.submit(&script(name)));

    let turns = tasks.each_ref().map(|task| onit.paused_turn(&task.id, 1));
    turns.iter().for_each(|turn| turn.resume());

    for (name, task) in names.into_iter().zip(&tasks) {
        let (answer, branch) = result_of(task);
        assert_eq!(answer, name);
        assert_eq!(repository.file_on(&branch, "app/readme"), name);
    }
    assert_eq!(repository.git("status --porcelain"), "");
    assert_eq!(repository.file_on("main", "app/readme"), "original");
}

#[test]
fn an_outcome_from_a_route_or_a_tool_names_a_branch_that_has_the_work() {
    let (_inkbox, setup, repository) = project();
    let onit = setup.start();
    let tool = json!({ "name": "complete", "arguments": { "text": "Done" } });
    for (route, body) in [
        ("outcome", json!({ "intent": "complete", "text": "Done" })),
        (
            "mcp",
            json!({ "id": 1, "method": "tools/call", "params": tool }),
        ),
    ] {
        let task =
            onit.submit(r#"rm app/readme; echo new >"$(printf 'é\n\377')"; echo new >new; pause"#);
        let turn = onit.paused_turn(&task.id, 1);

        assert_eq!(turn.call(route, body).status, 200);
        turn.resume();

        let (answer, branch) = result_of(&task);
        assert_eq!(answer, "Done");
        let files = repository.git(&format!("ls-tree -r --name-only {branch}"));
        assert_eq!(files, "new\n\"\\303\\251\\n\\377\"");
    }
}

#[test]
fn a_served_subfolder_is_the_same_subfolder_of_the_worktree() {
    let (_inkbox, setup, repository) = project();
    let onit = setup.with("worker.directory", "project/app").start();

    let (answer, branch) = result_of(&onit.submit("cat readme | tee copy"));

    assert_eq!(answer, "original");
    assert_eq!(repository.file_on(&branch, "app/copy"), "original");
}

#[test]
fn a_folder_that_cannot_have_worktrees_stops_the_start() {
    let setup = Setup::embedded().with_worktrees();
    let in_no_repository = setup.clone().with("worker.directory", ".");
    assert!(
        in_no_repository
            .refusal()
            .contains("not in a git repository")
    );

    let repository = Repository::empty(&setup);
    assert!(setup.refusal().contains("no commit yet"));

    repository.commit("readme", "");
    fs::create_dir(repository.0.join("new")).expect("a folder");
    let untracked = setup.clone().with("worker.directory", "project/new");
    assert!(untracked.refusal().contains("is committed yet"));

    repository.git("branch onit");
    assert!(setup.refusal().contains("a branch named `onit`"));
}

#[test]
fn a_killed_turn_resumes_with_its_files_and_without_its_locks() {
    let (_inkbox, setup, repository) = project();
    let onit = setup.start();
    let task = onit.submit(
        r#"[ -e half ] || { echo half >half; : >"$(git rev-parse --git-path index.lock)"; pause; }; git add half && cat half"#,
    );
    onit.paused_turn(&task.id, 1);

    let _onit = onit.kill().start();

    let (answer, branch) = result_of(&task);
    assert_eq!(answer, "half");
    assert_eq!(repository.file_on(&branch, "half"), "half");
}

#[test]
fn a_checkout_that_was_killed_halfway_is_made_again() {
    let (_inkbox, setup, repository) = project();
    repository.commit("last", "last");
    repository.commit(".gitattributes", "last filter=slow");
    let (started, filter) = (setup.folder.join("started"), setup.folder.join("filter"));
    let script = format!("[ -e {started:?} ] || {{ : >{started:?}; sleep 60; }}; cat");
    fs::write(&filter, script).expect("a filter");
    repository.git(&format!(
        "config filter.slow.smudge sh\t{}",
        filter.display()
    ));
    let onit = setup.start();
    let task = onit.submit("cat last");
    wait_until("the checkout to begin", || started.exists());

    let _onit = onit.kill().start();

    task.assert_completes_with("last");
}

#[test]
fn a_conversation_keeps_its_work_when_its_worktree_or_branch_is_removed() {
    let (inkbox, setup, repository) = project();
    let onit = setup.start();
    let first = onit.submit("echo work >note; pwd");
    let (folder, branch) = result_of(&first);
    let next = |text| continue_after(&inkbox, &onit, &first, text).0;

    fs::remove_dir_all(&folder).expect("the worktree");
    assert_eq!(next("cat note"), "work");

    fs::write(format!("{folder}/unsaved"), "by hand").expect("a file");
    repository.git(&format!("branch -D {branch}"));
    assert_eq!(next("cat note unsaved"), "work\nby hand");
    assert_eq!(repository.file_on(&branch, "unsaved"), "by hand");
}

#[test]
fn an_idle_worktree_goes_and_none_of_its_work_does() {
    let (inkbox, setup, repository) = project();
    repository.commit(".gitignore", "*.log\ntarget\n");
    let onit = tidying_at_once(setup).start();
    let task = onit.submit(
        "echo work >new; mkdir logs target; echo work >logs/a.log; : >target/CACHEDIR.TAG; pause",
    );
    let folder = onit.paused_turn(&task.id, 1).env("PWD").expect("a folder");
    let (unchanged, _) = result_of(&onit.submit("pwd"));
    wait_until("an idle one to go", || !Path::new(&unchanged).exists());
    assert!(Path::new(&folder).exists(), "its turn is still running");

    onit.cancel(&task);

    wait_until("the worktree to go", || !Path::new(&folder).exists());
    let kept = leftovers(&folder);
    assert!(matches!(&kept[..], [log] if log.ends_with("logs/a.log")));
    let (answer, branch) = continue_after(&inkbox, &onit, &task, "cat new; pwd");
    assert_eq!(answer, format!("work\n{folder}"));
    let branches = repository.git("branch --format=%(refname:short)");
    assert_eq!(branches, format!("main\n{branch}"));
}

#[test]
fn a_worktree_with_work_that_cannot_be_committed_is_kept() {
    let (_inkbox, setup, _repository) = project();
    let onit = tidying_at_once(setup).start();
    for (script, named) in [
        ("git init -q inner; echo work >inner/file", "inner"),
        ("echo work >app/readme; git stash -q", "stash"),
    ] {
        let (folder, remark) = result_of(&onit.submit(&format!("{script}; pwd")));

        assert!(
            remark.starts_with(&format!("Left out: {named}")),
            "{remark}"
        );
        let warning = format!("keeping {folder}");
        wait_until(&warning, || onit.folder().log().contains(&warning));
        assert!(Path::new(&folder).exists());
    }
}

#[test]
fn conversations_that_stash_at_once_each_get_their_own_edit_back() {
    let (_inkbox, setup, repository) = project();
    let onit = setup.start();
    let script = |name| {
        format!("echo {name} >app/readme; git stash -q; pause; git stash pop -q; cat app/readme")
    };
    let paused = |name| {
        let task = onit.submit(&script(name));
        (name, onit.paused_turn(&task.id, 1), task)
    };

    for (name, turn, task) in ["a", "b"].map(paused) {
        turn.resume();
        assert_eq!(result_of(&task).0, name);
    }
    assert_eq!(repository.git("stash list"), "");
}

#[test]
fn a_worktree_is_whole_and_has_the_repositorys_rules_though_the_users_is_sparse_and_shallow() {
    let setup = Setup::embedded().with_worktrees();
    let (project, origin) = Repository::with_origin(&setup);
    origin.receive("main", "far/file", "far");
    fs::remove_dir_all(&project.0).expect("the project");
    origin.git(&format!(
        "clone --depth=1 --sparse file://{} ../project",
        origin.0.display()
    ));
    project.write(".git/info/exclude", "*.mine\n");
    let onit = setup.with("worker.git.push", "origin").start();

    let task = onit.run_in(
        "c",
        "echo >a.mine; git diff origin/main; cat far/file | tee copy",
    );

    assert!(answer_of(&task).starts_with("far\n\nBranch"), "{task}");
    assert_eq!(
        origin.files_on(&origin.onits_branch()),
        ".gitignore copy far/file readme"
    );
}

#[test]
fn an_attempt_is_saved_where_it_started_whatever_the_config_says_after_a_restart() {
    let (setup, _project, origin) = pushing();
    let onit = setup.with_turns_that_outlive_onit().start();
    let id = onit.start_task("echo new >work; pause; echo done");
    let turn = onit.paused_turn(&id, 1);

    let setup = onit.terminate().without("worker.git");
    let onit = setup
        .without("worker.workspace")
        .without("worker.directory")
        .start();
    turn.resume();

    assert_eq!(
        changes_of(&onit.wait_for_state(&id, "COMPLETED"))["files"],
        json!(["work"])
    );
    assert_eq!(origin.file_on(&origin.onits_branch(), "work"), "new");
}

#[test]
fn committing_runs_no_hook_and_ignores_the_workers_git_file() {
    let (_inkbox, setup, repository) = project();
    let ran = setup.folder.join("hook-ran");
    for hook in ["post-checkout", "post-commit", "reference-transaction"] {
        let hook = repository.0.join(".git/hooks").join(hook);
        fs::write(&hook, format!("#!/bin/sh\n: >{ran:?}\n")).expect("a hook");
        fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).expect("a hook");
    }
    let onit = setup.start();

    let (_, branch) = result_of(&onit.submit("echo 'gitdir: nowhere' >.git; echo work | tee new"));

    assert_eq!(repository.file_on(&branch, "new"), "work");
    assert!(!ran.exists());
}

#[test]
fn inherited_git_variables_never_lead_to_the_users_checkout() {
    for (name, path) in [
        ("GIT_INDEX_FILE", ".git/index"),
        ("GIT_DIR", ".git"),
        ("GIT_WORK_TREE", "."),
        ("GIT_OBJECT_DIRECTORY", "objects"),
    ] {
        let (_inkbox, setup, repository) = project();
        fs::write(repository.0.join("mine"), "staged").expect("a file");
        repository.git("add mine");
        let onit = setup
            .with_env(name, &repository.0.join(path).to_string_lossy())
            .with_env("GIT_AUTHOR_NAME", "Inherited")
            .start();

        let commit = "git -c user.name=W -c user.email=w@localhost commit -qm Work";
        let task = onit.submit(&format!("echo a >a; git add a; {commit}; echo b | tee b"));

        let (_, branch) = result_of(&task);
        assert_eq!(repository.git("status --porcelain"), "A  mine", "{name}");
        let authors = repository.git(&format!("log --format=%an main..{branch}"));
        assert_eq!(authors, "onit\nInherited", "{name}");
        let files = repository.git(&format!("diff --name-only main {branch}"));
        assert_eq!(files, "a\nb", "{name}");
    }
}

#[test]
fn work_in_a_submodule_is_named_and_a_mere_checkout_of_one_is_not() {
    let (_inkbox, setup, repository) = project();
    let library = Repository(setup.folder.join("library"));
    fs::create_dir(&library.0).expect("a folder");
    library.git("init");
    library.commit("code", "original");
    repository.git("-c protocol.file.allow=always submodule add ../library lib");
    repository.git("commit --message=Add");
    let onit = setup.start();
    let check_out = "git -c protocol.file.allow=always submodule -q update --init";
    let commit = "git -C lib -c user.name=W -c user.email=w@localhost commit -qam Work";
    for (script, is_named) in [
        ("true".into(), false),
        (check_out.into(), false),
        ("echo work >lib/new".into(), true),
        (format!("{check_out}; echo work >lib/new"), true),
        (format!("{check_out}; echo work >lib/code"), true),
        (format!("{check_out}; echo work >lib/code; {commit}"), true),
    ] {
        let outcome = onit
            .submit(&format!("{script}; echo done"))
            .ends_as("completed");

        let remark = "Left out: lib (the work is inside a submodule).";
        assert_eq!(outcome.ends_with(remark), is_named, "{script}: {outcome}");
    }
}

#[test]
fn a_sandboxs_placeholders_are_not_committed_and_other_empty_files_are() {
    let (_inkbox, setup, repository) = project();
    let onit = setup.start();

    let task = onit.submit(": >.bashrc; chmod 444 .bashrc; : >__init__.py; echo done");

    let (_, branch) = result_of(&task);
    let files = repository.git(&format!("diff --name-only main {branch}"));
    assert_eq!(files, "__init__.py");
}

#[test]
fn a_checkout_that_finds_no_space_delays_the_task() {
    let (_inkbox, setup, repository) = project();
    repository.commit(".gitattributes", "readme filter=full");
    let (space, filter) = (setup.folder.join("space"), setup.folder.join("filter"));
    let script = format!("[ -e {space:?} ] && exec cat; cat >/dev/full");
    fs::write(&filter, script).expect("a filter");
    let smudge = format!("config filter.full.smudge sh\t{}", filter.display());
    for setting in [
        &smudge,
        "config filter.full.clean cat",
        "config filter.full.required true",
    ] {
        repository.git(setting);
    }
    let onit = setup.start();
    let task = onit.submit("cat app/readme");

    wait_until("a shortage", || onit.folder().log().contains("short of"));
    fs::write(space, "").expect("a file");

    assert_eq!(result_of(&task).0, "original");
}
