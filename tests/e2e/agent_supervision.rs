//! What is the same for every agent, seen through a stand-in that speaks as Claude Code does.

use std::fs;

use crate::support::*;

fn serving(script: &str) -> (StandIn, Setup) {
    let inkbox = StandIn::start();
    let setup = Setup::inkbox(&inkbox).with_agent(script);
    (inkbox, setup)
}

fn timeline(onit: &Onit, task: &Task) -> String {
    onit.wait_until_idle();
    onit.inspect(&task.id)["timeline"].to_string()
}

fn peak_memory_mib(onit: &Onit) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", onit.pid())).expect("its status");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib = peak.and_then(|peak| peak.split_whitespace().next()?.parse::<u64>().ok());
    kib.expect("a peak") / 1024
}

#[test]
fn a_silent_agent_is_ended_and_its_task_fails() {
    let (_inkbox, setup) = serving("begin one; pause");
    let onit = setup.with("worker.silence_seconds", 1).start();

    let task = onit.submit("Think.");

    assert_eq!(task.ends_as("failed"), "The worker stalled.");
    assert!(timeline(&onit, &task).contains("worker.silence_seconds"));
    assert!(!onit.turn("agent", 1).is_running());
}

#[test]
fn a_running_tool_outlives_the_limit_on_silence() {
    let (_inkbox, setup) = serving("start_tool 1; pause; end_tool 1; answer built");
    let setup = setup.with("worker.silence_seconds", 3);
    let onit = setup.with_updates_every_second().start();
    let task = onit.submit("Build.");
    let turn = onit.paused_turn("agent", 1);

    let updates_so_far = task.stored(Update).len();
    wait_until("twice the limit to pass", || {
        task.stored(Update).len() > updates_so_far + 6
    });
    turn.resume();

    task.assert_completes_with("built");
}

#[test]
fn a_tool_that_never_ends_is_a_stall_however_much_is_printed() {
    let (_inkbox, setup) = serving("start_tool 1; while echo '{}'; do sleep 0.05; done");
    let onit = setup.with("worker.tool_seconds", 1).start();

    let task = onit.submit("Build.");

    assert_eq!(task.ends_as("failed"), "The worker stalled.");
    assert!(timeline(&onit, &task).contains("worker.tool_seconds"));
}

#[test]
fn huge_and_garbled_lines_are_skipped_in_bounded_memory() {
    let script = r"head -c 300000000 /dev/zero | tr '\0' x; echo
                   echo 'not JSON'; printf '\377\376\n[1]\n'; answer fine";
    let (_inkbox, setup) = serving(script);
    let onit = setup.start();

    let task = onit.submit("Read it all.");

    task.assert_completes_with("fine");
    assert!(timeline(&onit, &task).contains("a line of over 16 MiB"));
    assert!(peak_memory_mib(&onit) < 150);
}

#[test]
fn an_endless_flood_of_events_holds_up_no_other_task_and_can_be_canceled() {
    let script = r#"if [ "$number" = 1 ]; then yes "$(start_tool 1)"; else answer calm; fi"#;
    let (_inkbox, setup) = serving(script);
    let onit = setup.with("worker.max_concurrent", 2).start();
    let flooding = onit.submit("Flood.");
    let turn = onit.turn("agent", 1);

    onit.submit("Answer.").assert_completes_with("calm");
    onit.cancel(&flooding);

    turn.wait_until_gone();
}

#[test]
fn an_agent_that_dies_fails_its_task_and_leaves_no_secret() {
    let (_inkbox, setup) = serving(r#"echo "bad key $MODEL_KEY" >&2; exit 7"#);
    let variables = toml::toml! { MODEL_KEY = "sk-0123456789" };
    let onit = setup.with("worker.env", variables).start();

    let task = onit.submit("Work.");

    assert_eq!(task.ends_as("failed"), "The worker exited with status 7.");
    assert!(timeline(&onit, &task).contains("bad key [secret]"));
    assert!(!onit.folder().has_kept("sk-0123456789"));
}

#[test]
fn a_context_has_one_conversation_even_across_a_kill() {
    let script = r#"begin "talk-$number"; [ "$number" = 1 ] && pause; answer ok"#;
    let (inkbox, setup) = serving(script);
    let onit = setup.start();
    let first = onit.submit("Begin.");
    onit.paused_turn("agent", 1);
    wait_until("the id to be journaled", || {
        onit.folder().has_kept("talk-1")
    });

    let onit = onit.kill().start();
    first.assert_completes_with("ok");
    let sibling = inkbox.create_beside(&first, "Go on.");
    onit.admit(&sibling);
    sibling.assert_completes_with("ok");
    onit.submit("Unrelated.").assert_completes_with("ok");

    let arguments = |run| onit.folder().read(&format!("run.agent.{run}/arguments"));
    assert!(arguments(2).contains("talk-1"));
    assert!(onit.turn("agent", 2).input().contains("interrupted"));
    assert!(arguments(3).contains("talk-2"));
    assert!(!arguments(4).contains("talk-"));
}

#[test]
fn a_lost_conversation_gives_one_fresh_start_that_is_told_the_history() {
    let script = r#"case $number in
        1) begin gone; answer "Which branch?" ;;
        2) lose_conversation ;;
        *) answer merged ;;
    esac"#;
    let (_inkbox, setup) = serving(script);
    let onit = setup.start();
    let task = onit.submit("Merge the fix.");
    task.assert_completes_with("Which branch?");

    onit.follow_up(&task, "The main one.");

    task.assert_completes_with("merged");
    let (resumed, fresh) = (onit.turn("agent", 2).input(), onit.turn("agent", 3).input());
    assert!(!resumed.contains("Merge the fix."));
    for said in ["Merge the fix.", "Which branch?", "The main one."] {
        assert!(fresh.contains(said), "{fresh}");
    }
}

#[test]
fn a_setting_for_agents_is_refused_for_a_command() {
    let setup = Setup::embedded().with("worker.permissions", "read-only");

    assert!(setup.refusal().contains("worker.permissions is for agents"));
}

#[test]
fn a_missing_agent_is_named_at_start() {
    let setup = Setup::embedded()
        .with_home_apart()
        .with_env("PATH", "/nowhere");

    let exit = setup.run(&["serve", "--worker", "codex"]).wait();

    assert_eq!(exit.code, Some(1));
    assert!(
        exit.stderr.contains("cannot run codex; install it"),
        "{exit:?}"
    );
}
