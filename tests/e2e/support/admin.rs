//! What the operator sees and does.

use serde_json::{Value, json};

use super::http::{Response, get, post};
use super::onit::Onit;
use super::process::{Exit, Process};
use super::setup::{OPERATOR_TOKEN, Setup};
use super::wait::{wait_for, wait_until};

impl Onit {
    #[track_caller]
    pub fn admin(&self, path: &str) -> Response {
        let request = get(&format!("{}{path}", self.admin_url));
        if self.setup.has_operator_token() {
            return request.bearer(OPERATOR_TOKEN).send();
        }
        request.send()
    }

    /// Runs one of onit's commands with this config. The arguments are separated by spaces.
    pub fn command(&self, arguments: &str) -> Exit {
        self.spawn_command(arguments).wait()
    }

    pub fn spawn_command(&self, arguments: &str) -> Process {
        let words: Vec<_> = arguments
            .split(' ')
            .chain(["--config", "config.toml"])
            .collect();
        self.setup.run(&words)
    }

    /// The same, for one that must succeed. Gives what it printed.
    #[track_caller]
    pub fn operate(&self, arguments: &str) -> String {
        let exit = self.command(arguments);
        assert_eq!(exit.code, Some(0), "{exit:?}");
        exit.stdout.trim_end().into()
    }

    /// The same, for one that must fail. Gives its error.
    #[track_caller]
    pub fn refuse(&self, arguments: &str) -> String {
        let exit = self.command(arguments);
        assert_eq!((exit.code, &*exit.stdout), (Some(1), ""), "{exit:?}");
        exit.stderr
    }

    /// Rewrites the config file, and tells onit nothing.
    pub fn edit(&mut self, change: impl FnOnce(Setup) -> Setup) {
        self.setup = change(self.setup.clone());
        self.setup.write_config();
    }

    #[track_caller]
    pub fn waiting_for(&self, task_id: &str, words: &str) {
        wait_until(words, || {
            self.inspect(task_id)["actor"]["waiting_for"]
                .as_str()
                .is_some_and(|it| it.contains(words))
        });
    }

    #[track_caller]
    pub fn actors(&self) -> Value {
        self.admin("/admin/actors").json()
    }

    /// The task's record, with its messages and timeline.
    #[track_caller]
    pub fn inspect(&self, task_id: &str) -> Value {
        self.admin(&format!("/admin/tasks/{task_id}")).json()
    }

    /// All that the operator is told of a task, as one text.
    #[track_caller]
    pub fn story_of(&self, task: &Value) -> String {
        self.inspect(task["id"].as_str().expect("a task"))
            .to_string()
    }

    pub fn knows(&self, task_id: &str) -> bool {
        self.admin(&format!("/admin/tasks/{task_id}")).status != 404
    }

    #[track_caller]
    pub fn cancel_as_operator(&self, task_id: &str) {
        let url = format!("{}/admin/tasks/{task_id}/cancel", self.admin_url);
        let response = post(&url, "{}").send();
        assert_eq!(response.status, 200, "{}", response.body);
    }

    /// The `event` of each entry in the task's timeline.
    #[track_caller]
    pub fn events(&self, task_id: &str) -> Vec<String> {
        let timeline = self.inspect(task_id)["timeline"].take();
        let entries = timeline.as_array().into_iter().flatten();
        entries
            .filter_map(|it| Some(it["event"].as_str()?.into()))
            .collect()
    }

    /// Waits until this request is listed, and returns its entry.
    #[track_caller]
    pub fn wait_for_approval(&self, request: &str) -> Value {
        wait_for(&format!("the request {request:?}"), || {
            let all = self.admin("/admin/approvals").json();
            let mut all = all["approvals"].as_array()?.iter();
            all.find(|it| it["request"] == request).cloned()
        })
    }

    #[track_caller]
    pub fn decide(&self, approval: &Value, approved: bool, reason: &str) -> Response {
        let id = approval["id"].as_str().expect("an id");
        let url = format!("{}/admin/approvals/{id}", self.admin_url);
        let request = post(&url, json!({ "approved": approved, "reason": reason }));
        match self.setup.has_operator_token() {
            true => request.bearer(OPERATOR_TOKEN).send(),
            false => request.send(),
        }
    }

    /// Waits for the task's actor to be in `phase`, and returns what it shows then.
    #[track_caller]
    pub fn wait_for_phase(&self, task_id: &str, phase: &str) -> Value {
        wait_for(&format!("phase {phase}"), || {
            let actors = self.actors();
            let mut tasks = actors["tasks"].as_array()?.iter();
            tasks
                .find(|actor| actor["task_id"] == task_id && actor["phase"] == phase)
                .cloned()
        })
    }

    /// Once no task has an actor, all that onit was going to do has been done.
    #[track_caller]
    pub fn wait_until_idle(&self) {
        wait_until("every task actor to retire", || {
            self.actors()["tasks"].as_array().is_some_and(Vec::is_empty)
        });
    }
}
