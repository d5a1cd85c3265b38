//! How a task stopped. Only the result or the question goes to stdout, so it can be piped.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use a2a_types::{Message, Part, PartContent, Task, TaskState};
use anyhow::Context;
use serde::Serialize;

use crate::{
    a2a::client::reading::{last_word, text},
    base::safe_name,
    cli::terminal::{harmless_json, note, print, show_id},
};

// 2 is taken: it means that the command line was wrong.
const ASKED: u8 = 3;
const CANCELED: u8 = 4;

pub struct OutcomePrinter {
    as_json: bool,
    save_in: Option<PathBuf>,
}

impl OutcomePrinter {
    /// Makes the folder now, so that a bad one is known before the work is done.
    pub fn new(as_json: bool, save_in: Option<PathBuf>) -> anyhow::Result<Self> {
        if let Some(folder) = &save_in {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
        }
        Ok(Self { as_json, save_in })
    }

    /// Shows how a task stopped, and returns the exit status for that.
    pub fn outcome(&self, task: &Task) -> anyhow::Result<ExitCode> {
        let words = last_word(task).map(|message| text(&message.parts));
        let attached = || task.artifacts.iter().flatten().flat_map(|it| &it.parts);
        self.save_files(attached())?;
        match task.status.state {
            TaskState::Completed => {
                let result = Some(text(attached())).filter(|result| !result.is_empty());
                self.print(task, result.or(words))?;
                Ok(ExitCode::SUCCESS)
            }
            TaskState::InputRequired | TaskState::AuthRequired => {
                self.print(task, words)?;
                let option = task_option(&task.id);
                note(&format!("To answer: onit send {option} \"...\""));
                Ok(ASKED.into())
            }
            TaskState::Canceled => {
                self.print(task, None)?;
                note(words.as_deref().unwrap_or("The task was canceled."));
                Ok(CANCELED.into())
            }
            _ => {
                self.print(task, None)?;
                let cause = words.as_deref().unwrap_or("no reason was given");
                note(&format!("The task failed: {cause}"));
                Ok(ExitCode::FAILURE)
            }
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
