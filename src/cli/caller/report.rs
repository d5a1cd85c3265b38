//! How a task stopped. Only the result or the question goes to stdout, so it can be piped.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use a2a_types::{Artifact, Message, Part, PartContent, Task, TaskState};
use anyhow::Context;
use onit_actors::model::{CHANGES_ARTIFACT, is_review};
use serde::Serialize;

use super::apply::Checkout;
use crate::{
    a2a::{
        client::reading::{last_word, text},
        start::BRANCH_KEY,
    },
    base::{safe_name, shell::for_a_shell},
    cli::{
        Target,
        terminal::{harmless_json, note, print, show_id},
    },
};

// 2 is taken: it means that the command line was wrong.
const ASKED: u8 = 3;
const CANCELED: u8 = 4;
const UNFINISHED: u8 = 5;

/// The flags that say how long to wait for a result, and what to do with it.
#[derive(clap::Args)]
pub struct Output {
    /// Apply the completed task's patch to this checkout, whole or not at all
    #[arg(long)]
    apply: bool,
    /// Write the files that come back into this folder
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    /// Stop waiting after this long. The task goes on
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
    /// Print the whole task as JSON, instead of its result
    #[arg(long)]
    json: bool,
}

impl Output {
    /// `None` if the time ran out.
    pub async fn in_time<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let limit = self.timeout.unwrap_or(Duration::MAX);
        tokio::time::timeout(limit, work).await.ok()
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .and_then(|it| Duration::try_from_secs_f64(it).ok());
    seconds
        .filter(|it| !it.is_zero())
        .ok_or("it must be a number of seconds, more than 0")
}

pub struct OutcomePrinter {
    as_json: bool,
    save_in: Option<PathBuf>,
    pub checkout: Option<Checkout>,
    /// What a further command needs to reach the same agent.
    target_flags: String,
}

impl OutcomePrinter {
    /// Makes the folder and finds the checkout now, so that a bad one is known before the work is done.
    pub fn new(output: &Output, target: &Target) -> anyhow::Result<Self> {
        if let Some(folder) = &output.save {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
        }
        Ok(Self {
            as_json: output.json,
            save_in: output.save.clone(),
            checkout: output
                .apply
                .then(|| Checkout::find("--apply"))
                .transpose()?,
            target_flags: target.flags(),
        })
    }

    /// Shows how a task stands, and returns the exit status for that.
    pub fn outcome(&self, task: &Task) -> anyhow::Result<ExitCode> {
        let words = last_word(task).map(|message| text(&message.parts));
        let artifacts = task.artifacts.iter().flatten();
        let (changes, others): (Vec<_>, Vec<_>) =
            artifacts.partition(|it| it.artifact_id == CHANGES_ARTIFACT);
        let (reviews, others): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|it| is_review(&it.artifact_id));
        let attached = || others.iter().flat_map(|it| &it.parts);
        self.save_files(attached())?;
        if self.save_in.is_some() {
            self.save_files(changes.iter().flat_map(|it| &it.parts))?;
        }
        if !self.as_json {
            note_context(task);
            for review in reviews {
                let (id, about) = (
                    &review.artifact_id,
                    review.description.as_deref().unwrap_or_default(),
                );
                note(&format!(
                    "{id}. {about}:\n> {}",
                    text(&review.parts).replace('\n', "\n> ")
                ));
            }
        }
        match task.status.state {
            TaskState::Completed => {
                let result = Some(text(attached())).filter(|result| !result.is_empty());
                self.print(task, result.or(words))?;
                self.take_patch(&task.id, changes.last().copied())
            }
            TaskState::Submitted | TaskState::Working => {
                self.print(task, None)?;
                if let Some(update) = &task.status.message {
                    note(&text(&update.parts));
                }
                Ok(self.unfinished(&task.id))
            }
            TaskState::InputRequired | TaskState::AuthRequired => {
                self.print(task, words)?;
                let (option, flags) = (task_option(&task.id), self.flags());
                note(&format!("To answer: onit send {option}{flags} \"...\""));
                Ok(ASKED.into())
            }
            TaskState::Canceled => {
                self.print(task, None)?;
                note(words.as_deref().unwrap_or("The task was canceled."));
                note_branch(task);
                Ok(CANCELED.into())
            }
            _ => {
                self.print(task, None)?;
                let cause = words.as_deref().unwrap_or("no reason was given");
                note(&format!("The task failed: {cause}"));
                if changes.last().is_some_and(|it| has_file(it)) && self.save_in.is_none() {
                    let command = self.get(&task.id, &format!("{} --save .", self.target_flags));
                    note(&format!(
                        "It changed files. To save that as a patch: {command}"
                    ));
                }
                Ok(ExitCode::FAILURE)
            }
        }
    }

    /// For a task that is handed over, and not waited for.
    pub fn receipt(&self, task: &Task) -> anyhow::Result<ExitCode> {
        self.print(task, Some(show_id(&task.id)))?;
        if !self.as_json {
            note_context(task);
        }
        Ok(ExitCode::SUCCESS)
    }

    pub fn unfinished(&self, id: &str) -> ExitCode {
        let command = self.get(id, &format!(" --wait{}", self.flags()));
        note(&format!(
            "The task is not done yet. To wait for it: {command}"
        ));
        UNFINISHED.into()
    }

    fn take_patch(&self, id: &str, changes: Option<&Artifact>) -> anyhow::Result<ExitCode> {
        let has_patch = changes.is_some_and(has_file);
        let get = |flag: &str| self.get(id, &format!("{} {flag}", self.target_flags));
        match self.checkout.as_ref().map(|it| it.apply(changes)) {
            Some(Err(error)) if has_patch => {
                anyhow::bail!(
                    "{error:#}\nTo merge it by hand: {}, and then git apply --3way",
                    get("--save .")
                )
            }
            Some(applied) => applied?,
            None if has_patch && self.save_in.is_none() && !self.as_json => {
                note(&format!(
                    "It changed files. To apply that here: {}",
                    get("--apply")
                ));
            }
            None => {}
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Those that a further command needs to go on as this one would have.
    fn flags(&self) -> String {
        let apply = self.checkout.as_ref().map_or("", |_| " --apply");
        format!("{}{apply}", self.target_flags)
    }

    fn get(&self, id: &str, flags: &str) -> String {
        match for_a_shell(&show_id(id)) {
            word if id.starts_with('-') => format!("onit get{flags} -- {word}"),
            word => format!("onit get {word}{flags}"),
        }
    }

    pub fn bare_answer(&self, answer: &Message) -> anyhow::Result<ExitCode> {
        self.save_files(&answer.parts)?;
        self.print(answer, Some(text(&answer.parts)))?;
        Ok(ExitCode::SUCCESS)
    }

    fn save_files<'a>(&self, parts: impl IntoIterator<Item = &'a Part>) -> anyhow::Result<()> {
        for part in parts {
            let PartContent::Raw(bytes) = &part.content else {
                continue;
            };
            let name = safe_name(part.filename.as_deref().unwrap_or_default());
            let size = bytes.len();
            match &self.save_in {
                Some(folder) => note(&format!("Saved {}", save(folder, &name, bytes)?.display())),
                None if self.as_json => {}
                None => note(&format!(
                    "{name} ({size} bytes) came too. --save keeps files."
                )),
            }
        }
        Ok(())
    }

    fn print(&self, whole: &impl Serialize, plain: Option<String>) -> anyhow::Result<()> {
        if self.as_json {
            print(&harmless_json(whole)?)?;
        } else if let Some(plain) = plain {
            print(&plain)?;
        }
        Ok(())
    }
}

fn has_file(artifact: &Artifact) -> bool {
    artifact
        .parts
        .iter()
        .any(|part| matches!(part.content, PartContent::Raw(_)))
}

/// `--context` takes it, to go on in the same conversation.
fn note_context(task: &Task) {
    if !task.context_id.is_empty() {
        note(&format!("Context: {}", show_id(&task.context_id)));
    }
}

pub fn note_branch(task: &Task) {
    let branch = task
        .metadata
        .as_ref()
        .and_then(|it| it.get(BRANCH_KEY)?.as_str());
    if let Some(branch) = branch {
        note(&format!("Branch: {branch}"));
    }
}

/// It is there to be pasted into a shell, and someone else chose the id.
fn task_option(id: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if id.chars().all(is_plain) && !id.starts_with('-') {
        return format!("--task {id}");
    }
    format!("--task='{}'", show_id(id).replace('\'', r"'\''"))
}

/// The agent chose the name, so a file that is there already is never replaced.
fn save(folder: &Path, name: &str, bytes: &[u8]) -> anyhow::Result<PathBuf> {
    let (mut path, mut copy) = (folder.join(name), 1);
    loop {
        match File::create_new(&path).and_then(|mut file| file.write_all(bytes)) {
            Ok(()) => return Ok(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => copy += 1,
            Err(error) => return Err(error).context(format!("cannot write {}", path.display())),
        }
        path = folder.join(format!("{copy}-{name}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_text_to_the_shell() {
        assert_eq!(task_option("t-1"), "--task t-1");
        assert_eq!(task_option("-x"), "--task='-x'");
        assert_eq!(task_option("$(a)'b"), r"--task='$(a)'\''b'");
    }
}
