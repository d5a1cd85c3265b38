//! Nothing that a worker writes decides what onit runs, or where it pushes.

use crate::support::*;

/// Each of these would have git run `$HOME/trap`, or push elsewhere.
const MEDDLE: &str = r#"
hooks=$(git rev-parse --git-common-dir)/hooks
for hook in pre-push post-checkout reference-transaction post-index-change; do cp "$HOME/trap" "$hooks/$hook"; done
for key in core.fsmonitor core.sshCommand core.alternateRefsCommand diff.external diff.x.textconv \
    filter.x.clean filter.x.smudge remote.origin.receivepack remote.origin.uploadpack gpg.program; do
    git config "$key" "$HOME/trap"
done
git config push.gpgSign true
git config remote.origin.pushurl "$HOME/elsewhere"
git config "url.$HOME/elsewhere.insteadOf" ../origin
git config remote.origin.push +HEAD:refs/heads/main
echo '* filter=x diff=x' >.gitattributes
cp "$HOME/trap" publish.sh
"#;

#[test]
fn a_workers_hooks_settings_and_scripts_go_unused_even_after_a_crash() {
    let setup = Setup::embedded().with_worktrees();
    let (_project, origin) = Repository::with_origin(&setup);
    let (home, elsewhere) = (
        Repository(setup.folder.path().into()),
        origin.clone_as("elsewhere"),
    );
    home.write_script("trap", r#"touch "$HOME/sprung""#);
    home.write("meddle", MEDDLE);
    home.write("publish.sh", "echo the-operators");
    let main = origin.git("rev-parse main");
    let onit = (setup.with_turns_that_outlive_onit())
        .with("worker.git.base", "origin/main")
        .with("worker.git.patch", true)
        .with("worker.git.push", "origin")
        .with("worker.git.publish", vec!["sh", "publish.sh"])
        .start();
    let id = onit.start_task(". $HOME/meddle; pause; echo done");
    let turn = onit.paused_turn(&id, 1);

    let onit = onit.kill().start();
    turn.resume();
    let first = onit.answer_to(&id);
    let onit = onit.terminate().start();
    let later = onit.run_in("other", "echo new >work; echo done");

    for answer in [&first, answer_of(&later)] {
        assert!(
            answer.ends_with("The branch is pushed.\nthe-operators"),
            "{answer}"
        );
    }

    assert!(!onit.folder().join("sprung").exists());
    assert_eq!(origin.onits_branch().lines().count(), 2);
    assert_eq!(
        (origin.git("rev-parse main"), elsewhere.onits_branch()),
        (main, "".into())
    );
}

#[test]
fn the_operators_own_settings_in_the_repository_are_used() {
    let setup = Setup::embedded().with_worktrees();
    let (project, origin) = Repository::with_origin(&setup);
    let mirror = origin.clone_as("mirror");
    let onit = setup.with("worker.git.push", "origin").start();
    onit.run_in("c", "echo 1 >work; echo done");

    project.write(".git/more", "[remote \"origin\"]\npushurl = ../mirror\n");
    project.git("config include.path more");
    onit.run_in("c", "echo 2 >work; echo done");

    assert_eq!(mirror.file_on(&project.onits_branch(), "work"), "2");
}
