//! The runs of the test worker, read from the folders in which `worker.sh` records them.

use std::fs;
use std::path::PathBuf;

use rustix::process::Pid;
use serde_json::{Value, json};

use super::folder::{Folder, read};
use super::http::{Response, get, post};
use super::onit::Onit;
use super::process::{is_running, parent_of, parse_pid};
use super::wait::wait_until;

/// One run of the worker.
pub struct Turn(PathBuf);

impl Folder {
    /// How often the worker has been started for the task, across restarts.
    pub fn runs(&self, task_id: &str) -> usize {
        let started = |number: &usize| self.turn(task_id, *number).0.exists();
        (1..).take_while(started).count()
    }

    fn turn(&self, task_id: &str, number: usize) -> Turn {
        Turn(self.join(&format!("run.{task_id}.{number}")))
    }
}

impl Onit {
    pub fn runs(&self, task_id: &str) -> usize {
        self.folder().runs(task_id)
    }

    /// The task's `number`th run, counted from 1, once it has started.
    #[track_caller]
    pub fn turn(&self, task_id: &str, number: usize) -> Turn {
        let turn = self.folder().turn(task_id, number);
        wait_until(&format!("run {number} to start"), || {
            !turn.pids().is_empty()
        });
        turn
    }

    /// The same, once its script has reached `pause`.
    #[track_caller]
    pub fn paused_turn(&self, task_id: &str, number: usize) -> Turn {
        let turn = self.turn(task_id, number);
        wait_until("the turn to pause", || turn.0.join("paused").exists());
        turn
    }
}

impl Turn {
    pub fn resume(&self) {
        fs::remove_file(self.0.join("paused")).expect("a paused turn");
    }

    /// Waits for the worker to `touch "$run/NAME"`.
    #[track_caller]
    pub fn wait_for_file(&self, name: &str) {
        wait_until(name, || self.0.join(name).exists());
    }

    pub fn input(&self) -> String {
        read(&self.0.join("input"))
    }

    /// What woke the turn.
    pub fn results(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).expect("a line of JSON");
        self.input().lines().map(parse).collect()
    }

    pub fn env(&self, name: &str) -> Option<String> {
        let all = read(&self.0.join("env"));
        let mut pairs = all.lines().filter_map(|line| line.split_once('='));
        let (_, value) = pairs.find(|(key, _)| *key == name)?;
        Some(value.to_owned())
    }

    /// Calls a turn route with this turn's token, as the worker could.
    #[track_caller]
    pub fn call(&self, route: &str, body: Value) -> Response {
        let url = self.env("ONIT_TURN_URL").expect("the turn's URL");
        let token = self.env("ONIT_TURN_TOKEN").expect("the turn's token");
        post(&format!("{url}/{route}"), body).bearer(&token).send()
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> Value {
        let url = self.env("ONIT_TURN_URL").expect("the turn's URL");
        let token = self.env("ONIT_TURN_TOKEN").expect("the turn's token");
        get(&format!("{url}/{route}")).bearer(&token).send().json()
    }

    /// Names the outcome, and lets the worker exit.
    #[track_caller]
    pub fn complete(&self, text: &str) {
        self.call("outcome", json!({ "intent": "complete", "text": text }))
            .json();
        self.resume();
    }

    /// The worker, then the descendants that it left.
    pub fn pids(&self) -> Vec<Pid> {
        let pids = read(&self.0.join("pids"));
        pids.lines().filter_map(parse_pid).collect()
    }

    #[track_caller]
    pub fn host(&self) -> Pid {
        parent_of(self.pids()[0]).expect("a running worker")
    }

    /// Whether any of its processes is left.
    pub fn is_running(&self) -> bool {
        self.pids().into_iter().any(is_running)
    }

    #[track_caller]
    pub fn wait_until_gone(&self) {
        wait_until("the turn's processes to end", || !self.is_running());
    }
}
