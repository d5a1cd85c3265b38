//! What came with a task's messages beside their text: the caller's files, and the worker's artifacts.

use actix_web::{
    HttpResponse,
    http::header::ContentDisposition,
    web::{Bytes, Data, Path},
};
use futures_util::TryStreamExt;
use onit_actors::{
    content::{Document, Reference, decode_base64},
    journal::{ContentReader, Entry},
    model::TaskId,
};
use serde::Serialize;
use serde_json::{Map, Value};

use super::{Admin, NO_SUCH_TASK};
use crate::{
    base::safe_name,
    http::{Authenticated, Problem, document},
};

/// One part of a message or of an artifact.
pub struct File<'a> {
    part: &'a Value,
    /// Null for a caller's file.
    artifact: &'a Value,
}

#[derive(Serialize)]
pub struct ShownFile {
    /// From 1 in its task.
    number: usize,
    name: String,
    /// The id of the artifact that it is a part of.
    artifact: Option<String>,
    /// `None` for one that is given by `url`.
    bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
}

/// Those of one entry of a timeline.
pub fn files_in(note: &Map<String, Value>) -> impl Iterator<Item = File<'_>> {
    let items = |name| {
        note.get(name)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
    };
    let sent = items("parts").filter(|part| part.get("raw").is_some());
    let returned = items("artifacts").flat_map(|artifact| {
        let parts = artifact["parts"].as_array().into_iter().flatten();
        parts.map(move |part| File { part, artifact })
    });
    sent.map(|part| File {
        part,
        artifact: &Value::Null,
    })
    .chain(returned)
}

/// Whatever a file claims to be, a browser may only save it.
pub async fn download(
    _: Authenticated,
    admin: Data<Admin>,
    path: Path<(TaskId, usize)>,
) -> Result<HttpResponse, Problem> {
    let (id, number) = path.into_inner();
    let task = admin.journal.outline_task(id).await?.ok_or(NO_SUCH_TASK)?;
    let mut all = task
        .timeline
        .iter()
        .flat_map(|Entry { note, .. }| files_in(note));
    let file = number.checked_sub(1).and_then(|index| all.nth(index));
    let found = file
        .as_ref()
        .and_then(|it| Some((it.content()?, it.name())));
    let ((field, content), name) = found.ok_or(Problem::NotFound("there is no such file"))?;
    let mut response = HttpResponse::Ok();
    response
        .content_type("application/octet-stream")
        .insert_header(ContentDisposition::attachment(
            name.replace(|c: char| !c.is_ascii(), "_"),
        ))
        .insert_header(("X-Content-Type-Options", "nosniff"))
        .insert_header(("Content-Security-Policy", "default-src 'none'; sandbox"));
    Ok(
        match (Reference::of(content), inline_bytes(field, content)) {
            (Some(stored), _) if field != "data" => response.streaming(
                admin
                    .journal
                    .stream_bytes(stored)
                    .map_ok(Bytes::from)
                    .err_into::<Problem>(),
            ),
            (_, Some(bytes)) => response.body(bytes),
            _ => response.body(document::body(Document::new(content), &admin.journal)),
        },
    )
}

impl File<'_> {
    pub fn show(&self, number: usize, reader: ContentReader<'_>) -> rusqlite::Result<ShownFile> {
        let size = |(field, content): (&str, &Value)| match (
            Reference::of(content),
            inline_bytes(field, content),
        ) {
            (Some(stored), _) if field != "data" => reader.size(&stored),
            (_, Some(bytes)) => Ok(bytes.len() as u64),
            _ => Ok(Document::new(content).size()),
        };
        Ok(ShownFile {
            number,
            name: self.name(),
            artifact: self.artifact["artifactId"].as_str().map(Into::into),
            bytes: self.content().map(size).transpose()?,
            url: reader.text(&self.part["url"])?,
        })
    }

    fn content(&self) -> Option<(&'static str, &Value)> {
        ["raw", "text", "data"]
            .into_iter()
            .find_map(|field| Some((field, self.part.get(field)?)))
    }

    fn name(&self) -> String {
        let stem = self.artifact["name"].as_str().unwrap_or("attachment");
        safe_name(&match (self.part["filename"].as_str(), self.content()) {
            (Some(name), _) => name.into(),
            (None, Some(("text", _))) if !stem.contains('.') => format!("{stem}.txt"),
            (None, Some(("data", _))) if !stem.contains('.') => format!("{stem}.json"),
            (None, _) => stem.into(),
        })
    }
}

fn inline_bytes(field: &str, content: &Value) -> Option<Vec<u8>> {
    match field {
        "raw" => decode_base64(content.as_str()?),
        "text" => Some(content.as_str()?.into()),
        _ => None,
    }
}
