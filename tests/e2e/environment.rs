//! Machines as people have them: proxies, missing certificates, inherited variables, a stuck log.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::thread;

use rustix::fs::{CWD, Mode, OFlags, fcntl_setfl, mkfifoat};

use crate::support::*;

const ASK: &str = "outcome ask_caller 'Which branch?'";

#[test]
fn a_workers_call_to_its_turn_routes_goes_past_any_proxy() {
    let proxy = Receiver::answering("502 Bad Gateway");
    let url = proxy.url.trim_end_matches("/hook");
    for name in ["http_proxy", "all_proxy", "ALL_PROXY"] {
        let onit = Setup::embedded().with_env(name, url).start();

        onit.wait_for_state(&onit.start_task(ASK), "INPUT_REQUIRED");
    }
    let variables = toml::toml! { http_proxy = url no_proxy = "a.example" };
    let onit = Setup::embedded().with("worker.env", variables).start();
    onit.wait_for_state(&onit.start_task(ASK), "INPUT_REQUIRED");

    assert!(proxy.posts().is_empty());
}

#[test]
fn the_users_own_exemptions_from_the_proxy_are_kept() {
    for (given, expected) in [
        ("a.example, localhost", "a.example,localhost,127.0.0.1"),
        ("*", "*"),
    ] {
        let onit = Setup::embedded().with_env("NO_PROXY", given).start();

        let turn = onit.paused_turn(&onit.start_task("pause"), 1);

        assert_eq!(turn.env("NO_PROXY").as_deref(), Some(expected));
        assert_eq!(turn.env("no_proxy").as_deref(), Some(expected));
    }
}

fn without_certificates(setup: Setup) -> Setup {
    let empty = setup.folder.join("no-certificates");
    fs::create_dir(&empty).expect("a folder");
    setup.with_env("SSL_CERT_DIR", &empty.to_string_lossy())
}

#[test]
fn with_no_ca_certificates_commands_and_pushes_work() {
    let setup = Setup::embedded().with("push.allow_hosts", vec!["127.0.0.1"]);
    let onit = without_certificates(setup).start();
    let receiver = Receiver::answering("204 No Content");
    let mut request = without_waiting(user_message("echo pushed"));
    request["configuration"]["taskPushNotificationConfig"] = json!({ "url": receiver.url });

    onit.call("SendMessage", request);
    let sent = onit.setup.run(&["send", "--to", &onit.url, "echo sent"]);

    assert_eq!(sent.wait().stdout, "sent\n");
    receiver.accepted_through("COMPLETED");
    let listed = onit.setup.run(&["tasks", "--to", &onit.admin_url]).wait();
    assert_eq!(listed.stdout.matches("completed").count(), 2, "{listed:?}");
}

#[test]
fn with_no_ca_certificates_an_inkbox_on_loopback_works() {
    let inkbox = StandIn::start();
    let onit = without_certificates(Setup::inkbox(&inkbox)).start();

    onit.submit("echo done").assert_completes_with("done");
}

#[test]
fn with_no_ca_certificates_a_call_that_needs_them_says_so_and_so_does_doctor() {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
    let url = format!("https://{}", listener.local_addr().expect("an address"));
    thread::spawn(move || listener.incoming().for_each(drop));
    let setup = without_certificates(Setup::embedded()).with_peer("far", &url, "token");
    setup.write_config();

    let sent = setup.run(&["send", "--to", &url, "hello"]).wait();
    let doctor = setup.run(&["doctor", "--config", "config.toml"]).wait();

    assert!(sent.stderr.contains("no CA certificates"), "{sent:?}");
    let finding = "no CA certificates, so onit cannot reach peers.far";
    assert!(doctor.stdout.contains(finding), "{doctor:?}");
    assert_eq!(doctor.code, Some(0));
}

/// Makes the named pipe `pipe`, fills it, and returns a reader that has read nothing.
fn full_pipe(setup: &Setup) -> File {
    let path = setup.folder.join("pipe");
    mkfifoat(CWD, &path, Mode::RWXU).expect("a pipe");
    let pipe = File::options().read(true).write(true).open(path);
    let mut pipe = pipe.expect("a pipe");
    fcntl_setfl(&pipe, OFlags::NONBLOCK).expect("a pipe");
    while pipe.write(&[b'\n'; 4096]).is_ok() {}
    pipe
}

fn redirected(setup: Setup, redirection: &str) -> Setup {
    setup.under(&["sh", "-c", &format!(r#"exec "$@" {redirection}"#), "sh"])
}

#[track_caller]
fn read_until(pipe: &mut File, words: &str) {
    let mut read = Vec::new();
    wait_until(words, || {
        let emptied = pipe.read_to_end(&mut read);
        assert!(emptied.is_err_and(|it| it.kind() == io::ErrorKind::WouldBlock));
        String::from_utf8_lossy(&read).contains(words)
    });
}

#[test]
fn a_log_that_no_one_reads_holds_up_neither_tasks_nor_the_exit() {
    let setup = redirected(Setup::embedded(), "2>pipe");
    let _unread = full_pipe(&setup);
    let onit = setup.start();

    onit.wait_for_state(&onit.start_task("echo done"), "COMPLETED");

    let _exited = onit.terminate();
}

#[test]
fn a_reader_that_comes_back_gets_the_lines_that_waited_and_the_last_ones() {
    let setup = redirected(Setup::embedded(), "2>pipe");
    let mut pipe = full_pipe(&setup);
    let onit = setup.start();
    let task = onit.start_task("echo done");
    onit.wait_for_state(&task, "COMPLETED");

    read_until(&mut pipe, &task);
    let setup = onit.terminate().with("worker.knid", "command");
    read_until(&mut pipe, "shutting down");

    setup.refusal();
    read_until(&mut pipe, "knid");
}

#[test]
fn a_banner_that_no_one_reads_holds_up_nothing() {
    let setup = redirected(Setup::embedded(), ">pipe");
    let _unread = full_pipe(&setup);
    setup.write_config();
    let onit = setup.run(&["--config", "config.toml"]);
    let is_bound = || !setup.folder.read("journal.db.address").is_empty();
    wait_until("onit to listen", is_bound);

    let send = ["send", "--config", "config.toml", "echo done"];
    let sent = setup.clone().under(&[]).run(&send).wait();

    assert_eq!(sent.stdout, "done\n");
    send_signal(onit.pid(), Signal::TERM);
    assert_eq!(onit.wait().code, Some(0));
}
