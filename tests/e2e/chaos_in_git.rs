//! Conversations that push, through a colleague, a moving base, a disk that fills, and SIGKILLs.
//!
//! `CHAOS_TASKS=300 cargo test chaos_in_git -- --ignored --nocapture` is the full run.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use rustix::process::kill_process;

use crate::{
    chaos::{random, size},
    support::*,
};

const TASKS_IN_A_CONTEXT: usize = 3;
/// It can be cut off anywhere and run again, and waits out a full disk as an agent would.
const WORKER: &str = r#"read -r number
    commit() { git add -A && git commit -q --allow-empty "$@"; }
    work() {
        mkdir -p work && echo "$number" >"work/$number" && case $((number % 5)) in
        1) commit -m Mine ;;
        2) commit --amend -m Amended ;;
        3) git switch -qC mine && commit -m Elsewhere ;;
        4) git checkout -q origin/main -- base && commit -m Base && git merge -q -s ours origin/main ;;
        esac
    }
    until work >&2; do sleep 0.1; done; echo done"#;

#[test]
#[ignore = "mounts a small disk, which takes user namespaces"]
fn every_patch_and_pushed_branch_holds_exactly_its_work() {
    let tasks = size("CHAOS_TASKS", 30);
    let (setup, project, origin) = pushing();
    origin.receive("main", "base/first", "");
    project.write("readme", "the user's edit");
    let users_state = || {
        let refs = project.git("for-each-ref");
        let refs: Vec<_> = refs
            .lines()
            .filter(|it| !it.contains("heads/onit/"))
            .collect();
        let files = [
            "readme",
            ".git/HEAD",
            ".git/index",
            ".git/config",
            ".git/FETCH_HEAD",
        ];
        (refs.join("\n"), files.map(|it| project.read(it)))
    };
    let before = users_state();
    let (setup, _holder, filler) = on_a_small_disk(setup);
    let mut onit = (setup.with("worker.command", vec!["sh", "-c", WORKER]))
        .with("worker.max_attempts", 1000)
        .with_turns_that_outlive_onit()
        .start();
    let colleague = origin.clone_as("teammate");
    let (mut ids, mut pushed, mut mishaps) = (Vec::new(), Vec::new(), [0; 6]);

    for number in 0..tasks {
        // Four conversations are under way at a time.
        let context = number / (4 * TASKS_IN_A_CONTEXT) * 4 + number % 4;
        let mut params = without_waiting(user_message(&number.to_string()));
        params["message"]["contextId"] = format!("c{context}").into();
        ids.push((
            context,
            id_of(&onit.call("SendMessage", params)["result"]["task"]).to_owned(),
        ));
        wait_until("onit to catch up", || {
            clear_stale_locks(&origin);
            onit.actors()["tasks"]
                .as_array()
                .is_some_and(|it| it.len() < 5)
        });
        let mishap = random(mishaps.len());
        mishaps[mishap] += 1;
        match mishap {
            0 => pushed.extend(push(&colleague, "main", &format!("base/{number}"))),
            1 => {
                let branches = origin
                    .git("branch --list onit/* --sort=-committerdate --format=%(refname:short)");
                for branch in branches.lines().take(3) {
                    pushed.extend(push(&colleague, branch, &format!("theirs/{number}")));
                }
            }
            2 => fill_for_a_while(&onit, &filler),
            3 => onit = onit.kill().start(),
            4 => kill(&onit, |pid| is_named(pid, "turn-host")),
            _ => {
                kill(&onit, |_| true);
                onit = onit.kill().start();
            }
        }
    }

    wait_until("the last tasks", || {
        clear_stale_locks(&origin);
        onit.actors()["tasks"] == json!([])
    });
    let caller = project.clone_as("caller");
    for (number, (context, id)) in ids.iter().enumerate() {
        let task = onit.call("GetTask", json!({ "id": id }))["result"].take();
        assert_eq!(
            task["status"]["state"],
            "TASK_STATE_COMPLETED",
            "{}",
            onit.story_of(&task)
        );
        let changes = changes_of(&task);
        assert_eq!(
            changes["files"],
            json!([format!("work/{number}")]),
            "{}",
            onit.story_of(&task)
        );
        caller.apply(&task);
        assert_eq!(
            caller.read(&format!("work/{number}")),
            format!("{number}\n")
        );
        let [head, branch] = ["head", "branch"].map(|it| changes[it].as_str().expect("a name"));
        origin.git(&format!("merge-base --is-ancestor {head} {branch}"));
        let mut own: Vec<_> = (0..=number)
            .filter(|it| ids[*it].0 == *context)
            .map(|it| it.to_string())
            .collect();
        own.sort();
        assert_eq!(origin.files_on(&format!("{head}:work")), own.join(" "));
    }
    for (branch, file) in pushed {
        assert_eq!(origin.file_on(&branch, &file), "theirs");
    }
    assert_eq!(users_state(), before);
    project.git("fsck --no-dangling");
    println!(
        "{tasks} tasks. Moves of the base, pushes, full disks, and kills of onit, of hosts and of all: {mishaps:?}"
    );
}

/// onit's data folder is then on a disk that lasts as long as the process. The file would fill it.
fn on_a_small_disk(setup: Setup) -> (Setup, Process, PathBuf) {
    let mount =
        "mkdir disk && mount -t tmpfs -o size=128m none disk && echo mounted && exec sleep 3600";
    let holder = setup
        .clone()
        .under(&["unshare", "--map-root-user", "--mount", "sh", "-c", mount])
        .run(&[]);
    wait_until("the disk", || holder.stdout() == "mounted\n");
    let pid = holder.pid().as_raw_nonzero().to_string();
    let data = setup.folder.join("disk").display().to_string();
    let enter = [
        "nsenter",
        "--target",
        &pid,
        "--user",
        "--mount",
        "--wd",
        "--preserve-credentials",
    ];
    (
        setup.under(&enter).with_env("XDG_DATA_HOME", &data),
        holder,
        format!("/proc/{pid}/cwd/disk/filler").into(),
    )
}

/// Until onit has met the shortage, or has nothing to do.
fn fill_for_a_while(onit: &Onit, filler: &Path) {
    let complaints = || onit.folder().log().to_lowercase().matches("space").count();
    let (before, mut looks) = (complaints(), 0..100);
    wait_until("a complaint", || {
        // A step that fails frees what it wrote, so this tops the disk up.
        let file = File::options().create(true).append(true).open(filler);
        let _ = file.and_then(|mut it| io::copy(&mut io::repeat(0), &mut it));
        complaints() > before || looks.next().is_none()
    });
    fs::remove_file(filler).expect("the file");
}

/// Gives the branch and the file, unless onit pushed first.
fn push(colleague: &Repository, branch: &str, file: &str) -> Option<(String, String)> {
    colleague.git("fetch");
    colleague.git(&format!("switch --detach origin/{branch}"));
    colleague.commit(file, "theirs");
    let is_pushed = colleague
        .try_git(&format!("push origin HEAD:{branch}"))
        .status
        .success();
    is_pushed.then(|| (branch.into(), file.into()))
}

/// Of the processes that have this test's folder as their home, all at the same moment.
fn kill(onit: &Onit, is_chosen: impl Fn(Pid) -> bool) {
    let mark = format!("XDG_DATA_HOME={}/", onit.folder().path().display());
    let all = fs::read_dir("/proc").expect("procfs").flatten();
    let own = all.filter(|it| {
        fs::read_to_string(it.path().join("environ")).is_ok_and(|it| it.contains(&mark))
    });
    let pids: Vec<_> = own
        .filter_map(|it| parse_pid(it.file_name().to_str()?))
        .filter(|it| is_chosen(*it))
        .collect();
    for signal in [Signal::STOP, Signal::KILL] {
        for pid in &pids {
            // It may have exited by now.
            let _ = kill_process(*pid, signal);
        }
    }
}

fn is_named(pid: Pid, name: &str) -> bool {
    let words = fs::read_to_string(format!("/proc/{}/cmdline", pid.as_raw_nonzero()));
    words.is_ok_and(|it| it.contains(name))
}

/// A real remote's git would not have been killed with onit's.
fn clear_stale_locks(origin: &Repository) {
    for file in files_below(&origin.0.join("refs")) {
        let age = fs::metadata(&file)
            .and_then(|it| it.modified())
            .ok()
            .and_then(|it| it.elapsed().ok());
        if file.extension().is_some_and(|it| it == "lock") && age > Some(Duration::from_secs(5)) {
            fs::remove_file(file).expect("a lock");
        }
    }
}
