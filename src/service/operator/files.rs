//! What came with a task's messages beside their text: the caller's files, and the worker's artifacts.

use onit_actors::{
    content::{Document, Reference, Text, decode_base64},
    journal::ContentReader,
    lifecycle::Note,
    model::{Artifact, Part, TaskId},
};

use super::{Operator, answers::ShownFile};
use crate::{base::safe_name, service::Problem};

/// One part of a message or of an artifact.
pub struct File<'a> {
    part: &'a Part,
    /// `None` for a caller's file.
    artifact: Option<&'a Artifact>,
}

pub enum FileContent {
    Bytes(Vec<u8>),
    Stored(Reference),
    Json(Document),
}

impl Operator {
    /// The name and content of a task's file with this number.
    pub async fn file(&self, id: TaskId, number: usize) -> Result<(String, FileContent), Problem> {
        let timeline = self.journal.timeline(self.find(id).await?.task_id).await?;
        let mut all = timeline.iter().flat_map(|entry| files_in(&entry.note));
        let file = number.checked_sub(1).and_then(|index| all.nth(index));
        let found = file.and_then(|file| Some((file.name(), file.content()?)));
        found.ok_or(Problem::NotFound("there is no such file"))
    }
}

pub fn files_in<'n>(note: &'n Note) -> Vec<File<'n>> {
    if let Note::MessageReceived { parts, .. } = note {
        let sent = parts.iter().filter(|part| part.is_file());
        sent.map(|part| File {
            part,
            artifact: None,
        })
        .collect()
    } else if let Note::Wrote { artifacts, .. } = note {
        let files_of = |artifact: &'n Artifact| {
            artifact.parts.iter().map(|part| File {
                part,
                artifact: Some(artifact),
            })
        };
        artifacts.iter().flat_map(files_of).collect()
    } else {
        Vec::new()
    }
}

impl File<'_> {
    pub fn show(&self, number: usize, reader: ContentReader<'_>) -> rusqlite::Result<ShownFile> {
        let size = |content| match content {
            FileContent::Bytes(bytes) => Ok(bytes.len() as u64),
            FileContent::Stored(stored) => reader.size(&stored),
            FileContent::Json(document) => Ok(document.size()),
        };
        Ok(ShownFile {
            number,
            name: self.name(),
            artifact: self.artifact.map(|artifact| artifact.artifact_id.clone()),
            bytes: self.content().map(size).transpose()?,
            url: if let Part::Url(url, _) = self.part {
                Some(reader.text(url)?)
            } else {
                None
            },
        })
    }

    fn content(&self) -> Option<FileContent> {
        Some(match self.part {
            Part::Text(Text::Stored(stored), _) | Part::File(Text::Stored(stored), _) => {
                FileContent::Stored(Reference::clone(stored))
            }
            Part::Text(Text::Inline(text), _) => FileContent::Bytes(text.as_bytes().into()),
            Part::File(Text::Inline(raw), _) => FileContent::Bytes(decode_base64(raw)?),
            Part::Data(data, _) => FileContent::Json(Document::new(data)),
            Part::Url(..) | Part::Other(_) => return None,
        })
    }

    fn name(&self) -> String {
        let stem = self
            .artifact
            .and_then(|artifact| artifact.name.as_deref())
            .unwrap_or("attachment");
        safe_name(&match (self.part.filename(), self.part) {
            (Some(name), _) => name.into(),
            (None, Part::Text(..)) if !stem.contains('.') => format!("{stem}.txt"),
            (None, Part::Data(..)) if !stem.contains('.') => format!("{stem}.json"),
            (None, _) => stem.into(),
        })
    }
}
