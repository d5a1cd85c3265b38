//! `worker.workspace = "worktree"`, with real git.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::support::*;

const INCOMPLETE: &str = " (some of the work is not on it, and remains in the worktree";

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

/// The answer, and the branch that follows it.
#[track_caller]
fn result_of(task: &Task) -> (String, String) {
    let outcome = task.ends_as("completed");
    let (answer, branch) = outcome.rsplit_once("\n\nBranch: ").expect("a branch");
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

    let (answer, branch) = result_of(&task);
    assert_eq!(answer, "last");
    assert_eq!(repository.git(&format!("diff main {branch}")), "");
}

#[test]
fn a_conversation_goes_on_after_its_worktree_or_branch_is_removed() {
    let (inkbox, setup, repository) = project();
    let onit = setup.start();
    let first = onit.submit("echo work >note; pwd");
    let (folder, branch) = result_of(&first);
    let next = |text| continue_after(&inkbox, &onit, &first, text);

    fs::remove_dir_all(&folder).expect("the worktree");
    assert_eq!(next("cat note"), ("work".into(), branch.clone()));

    repository.git(&format!("worktree remove {folder}"));
    repository.git(&format!("branch -D {branch}"));
    assert_eq!(next("ls"), ("app".into(), branch.clone()));

    fs::write(format!("{folder}/unsaved"), "work").expect("a file");
    repository.git(&format!("update-ref -d refs/heads/{branch}"));
    assert_eq!(next("ls"), ("app".into(), branch));
    assert!(leftovers(&folder).iter().any(|it| it.ends_with("unsaved")));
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
    for (script, paths) in [
        ("git init -q inner; echo work >inner/file", ": inner/"),
        ("git switch -qc other; echo work >file", ": file"),
        ("git switch -q --detach", ""),
        (
            "git rev-parse HEAD >$(git rev-parse --git-path MERGE_HEAD)",
            "",
        ),
        (
            "git update-index --assume-unchanged app/readme; echo work >app/readme",
            ": app/readme",
        ),
    ] {
        let (folder, branch) = result_of(&onit.submit(&format!("{script}; pwd")));

        assert!(
            branch.ends_with(&format!("{INCOMPLETE}{paths})")),
            "{script}: {branch}"
        );
        let warning = format!("keeping {folder}");
        wait_until(&warning, || onit.folder().log().contains(&warning));
        assert!(Path::new(&folder).exists());
    }
}

#[test]
fn committing_runs_no_hook_and_ignores_the_workers_git_file() {
    let (_inkbox, setup, repository) = project();
    let ran = setup.folder.join("hook-ran");
    for hook in ["post-checkout", "pre-commit", "reference-transaction"] {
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
        let (_, branch) = result_of(&onit.submit(&format!("{script}; echo done")));

        let remark = branch.find(' ').map(|at| &branch[at..]);
        let expected = is_named.then(|| format!("{INCOMPLETE}: lib)"));
        assert_eq!(remark, expected.as_deref(), "{script}");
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
