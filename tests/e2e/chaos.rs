//! A stream of tasks, SIGKILL after SIGKILL, and a fifth of the replies refused or lost.
//!
//! `CHAOS_TASKS=2000 CHAOS_KILLS=100 cargo test chaos -- --nocapture` is the full run.

use std::{
    collections::VecDeque,
    env, fs,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use uuid::Uuid;

use crate::{stand_in::SIGNING_KEY, support::*};

/// It leaves a process in a session of its own. Half of the tasks name their outcome and linger,
/// and some outlast an update's tick.
const WORKER: &str = r#"read -r number; echo started >>"runs/$number"
    setsid sleep 300 &
    case $number in *7) sleep 1.2 ;; esac
    case $number in *[13579]) exec echo "answer $number" ;; esac
    curl --silent --fail --data "{\"intent\": \"complete\", \"text\": \"answer $number\"}" \
        --header "Authorization: Bearer $ONIT_TURN_TOKEN" "$ONIT_TURN_URL/outcome" &&
        echo fenced >>"runs/$number" && sleep 0.1"#;

#[test]
fn with_inkbox_no_task_is_lost_doubled_or_left_running() {
    let (_, reruns) = through_inkbox(|setup| setup);
    assert!(reruns > 0);
}

#[test]
fn where_turns_outlive_onit_none_starts_twice() {
    let (onit, _) = through_inkbox(Setup::with_turns_that_outlive_onit);

    for file in files_below(&onit.folder().join("runs")) {
        let runs = fs::read_to_string(&file).expect("a file");
        assert_eq!(runs.matches("started").count(), 1, "{file:?}");
    }
    let found_again = onit.folder().log().matches("Found the attempt").count();
    assert!(found_again > 0);
    println!("No turn started twice, and {found_again} were found again");
}

/// Gives the last onit, and how many attempts were cut off.
fn through_inkbox(configure: fn(Setup) -> Setup) -> (Onit, usize) {
    let inkbox = StandIn::start();
    let a_share =
        |one_in| move |call: &Call| matches!(call, Call::Reply { .. }) && random(one_in) == 0;
    let faults = [
        inkbox.always(a_share(10), Fault::Refuse(503)),
        inkbox.always(a_share(9), Fault::LoseResponse),
    ];
    let mut tasks: Vec<Task> = Vec::new();

    let (onit, reruns) = survive(configure(Setup::inkbox(&inkbox)), |onit, number| {
        if number == tasks.len() {
            tasks.push(inkbox.create(&number.to_string()));
        }
        onit.signed_webhook(&tasks[number].message_event().to_string(), SIGNING_KEY, 0)
    });

    for (number, task) in tasks.iter().enumerate() {
        assert_eq!(task.state(), "completed");
        let replies = task.replies().into_iter().map(|reply| reply.text);
        check(&onit, number, &task.id, replies.collect());
    }
    let [refused, lost] = faults.map(|fault| fault.hits());
    assert!(refused > 0 && lost > 0);
    println!("Inkbox refused {refused} replies and lost the response to {lost}");
    (onit, reruns)
}

#[test]
fn with_the_embedded_inbox_no_task_is_lost_doubled_or_left_running() {
    // Here a reply is a write to the journal. Only a SIGKILL can lose the response to one.
    let setup = Setup::embedded().start().terminate();
    let refuse = "CREATE TRIGGER chaos BEFORE INSERT ON inbox_events
        WHEN new.serial IS NOT NULL AND random() % 5 = 0 BEGIN SELECT RAISE(ABORT, 'refused'); END";
    let journal = rusqlite::Connection::open(setup.folder.join("journal.db"));
    journal
        .and_then(|it| it.execute_batch(refuse))
        .expect("a trigger");
    let send = |onit: &Onit, number: usize| {
        let mut params = without_waiting(user_message(&number.to_string()));
        params["message"]["messageId"] = format!("m{number}").into();
        onit.rpc("SendMessage", params)
    };

    let (onit, reruns) = survive(setup, send);

    assert!(reruns > 0);
    let total = onit.call("ListTasks", json!({}))["result"]["totalSize"].take();
    assert_eq!(total, size("CHAOS_TASKS", 100));
    for number in 0..size("CHAOS_TASKS", 100) {
        let task = send(&onit, number).send().json()["result"]["task"].take();
        assert_eq!(task["status"]["state"], "TASK_STATE_COMPLETED");
        let history = task["history"].as_array().expect("a history").iter();
        let replies = history
            .skip(1)
            .filter_map(|it| it["parts"][0]["text"].as_str());
        check(
            &onit,
            number,
            task["id"].as_str().expect("an id"),
            replies.map(Into::into).collect(),
        );
    }
    let refused = onit.folder().log().matches("will be retried").count();
    assert!(refused > 0);
    println!("The inbox refused {refused} replies");
}

/// Sends every task until it is acknowledged, and returns an onit that has finished them all.
fn survive(setup: Setup, mut request: impl FnMut(&Onit, usize) -> Request + Send) -> (Onit, usize) {
    let (tasks, kills) = (size("CHAOS_TASKS", 100), size("CHAOS_KILLS", 5));
    fs::create_dir(setup.folder.join("runs")).expect("a folder");
    let mut setup = setup
        .with("worker.command", vec!["sh", "-c", WORKER])
        .with("worker.max_concurrent", 8)
        .with("worker.max_attempts", 1000)
        .with_updates_every_second();
    let mut unsent: VecDeque<usize> = (0..tasks).collect();
    for round in 1..=kills {
        let onit = setup.start_without_waiting_for_a_sweep();
        let (share, acknowledged) = (
            tasks * round / kills,
            AtomicUsize::new(tasks - unsent.len()),
        );
        // Some kills meet the admissions, and some the turns and their outcomes.
        let (is_early, enough) = (random(3) == 0, share - random(tasks / kills));
        thread::scope(|scope| {
            scope.spawn(|| {
                while let Some(&number) = unsent.front().filter(|number| **number < share)
                    && request(&onit, number)
                        .try_send()
                        .is_ok_and(|it| it.status == 200)
                {
                    unsent.pop_front();
                    acknowledged.fetch_add(1, Ordering::SeqCst);
                }
            });
            wait_until("the moment to kill", || match is_early {
                true => acknowledged.load(Ordering::SeqCst) >= enough,
                false => {
                    fs::read_dir(onit.folder().join("runs"))
                        .expect("runs")
                        .count()
                        >= enough
                }
            });
            send_signal(onit.pid(), Signal::KILL);
        });
        setup = onit.kill();
    }
    let onit = setup.start();
    for number in unsent {
        request(&onit, number).send().json();
    }
    let started = || {
        fs::read_dir(onit.folder().join("runs"))
            .expect("runs")
            .count()
    };
    wait_until("every task to start", || started() == tasks);
    onit.wait_until_idle();

    let is_own = |pid: &Pid| *pid == onit.pid() || parent_of(*pid) == Some(onit.pid());
    wait_until("only onit and its idle hosts to be left", || {
        working_in(onit.folder().path()).all(|it| is_own(&it))
    });
    let reruns = onit.folder().log().matches("cut off by a crash").count();
    println!("{tasks} tasks through {kills} kills, which cut off {reruns} attempts");
    (onit, reruns)
}

#[track_caller]
fn check(onit: &Onit, number: usize, id: &str, replies: Vec<String>) {
    let [receipt, updates @ .., answer] = &replies[..] else {
        panic!("{replies:?}");
    };
    assert!(
        receipt.starts_with(&format!("Task {id} received.")),
        "{replies:?}"
    );
    assert_eq!(*answer, format!("answer {number}"));
    let elapsed = |text: &String| {
        text.strip_suffix("s elapsed)")?
            .rsplit_once('(')?
            .1
            .parse::<u32>()
            .ok()
    };
    let elapsed: Option<Vec<u32>> = updates.iter().map(elapsed).collect();
    assert!(
        elapsed.is_some_and(|all| all.is_sorted_by(|a, b| a < b)),
        "{replies:?}"
    );

    let runs = onit.folder().read(&format!("runs/{number}"));
    assert!(!runs.contains("fenced\nstarted"), "task {number}: {runs}");
    let timeline = onit.inspect(id)["timeline"].take();
    let events = timeline
        .as_array()
        .expect("a timeline")
        .iter()
        .map(|it| &it["event"]);
    let mut since_fence = events.skip_while(|event| *event != "fenced").skip(1);
    assert!(
        !since_fence.any(|event| event == "started" || event == "fenced"),
        "{timeline}"
    );
}

fn working_in(folder: &std::path::Path) -> impl Iterator<Item = Pid> {
    let all = fs::read_dir("/proc").expect("procfs").flatten();
    all.filter(move |it| fs::read_link(it.path().join("cwd")).is_ok_and(|cwd| cwd == folder))
        .filter_map(|it| parse_pid(it.file_name().to_str()?))
}

pub fn size(variable: &str, short: usize) -> usize {
    env::var(variable).map_or(short, |text| text.parse().expect("a number"))
}

pub fn random(below: usize) -> usize {
    // The first 32 bits of such an id are all random.
    Uuid::new_v4().as_fields().0 as usize % below
}
