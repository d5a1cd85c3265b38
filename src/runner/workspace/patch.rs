//! A task's change, as the `changes` artifact.

use std::time::Duration;

use onit_actors::{
    content::{Contents, Form, INLINE_BYTES},
    model::{Artifact, Part},
};
use serde::Serialize;
use serde_json::{Map, json};
use tempfile::NamedTempFile;
use tokio::{io::AsyncReadExt, task::spawn_blocking, time::sleep};

use super::git::Git;
use crate::a2a::changes::{ARTIFACT, FILE_NAME};

/// As much as a worker may attach itself.
pub const MAX_BYTES: u64 = 12 << 20;
const CHECK_SIZE_EVERY: Duration = Duration::from_millis(20);
/// A submodule's commit cannot be applied. Programs that settings name must not run.
const DIFF: [&str; 5] = [
    "diff-tree",
    "-r",
    "--ignore-submodules=all",
    "--no-ext-diff",
    "--no-textconv",
];

/// The artifact's data part.
#[derive(Default, Serialize)]
pub struct Changes {
    pub base: String,
    pub head: String,
    pub branch: Option<String>,
    pub files: Vec<String>,
    pub pushed: bool,
    /// It was too large, or could not be made.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub patch_missing: bool,
}

pub async fn changed_files(git: &Git, base: &str, head: &str) -> anyhow::Result<Vec<String>> {
    let list = [&DIFF[..], &["--name-only", "-z", base, head]].concat();
    let listed = git.run(&list).await?;
    Ok(listed.split_terminator('\0').map(Into::into).collect())
}

/// `None` if it is past the limit.
pub async fn make(git: &Git, base: &str, head: &str) -> anyhow::Result<Option<Vec<u8>>> {
    let file = write_diff(git, &["--binary", "--full-index", base, head]).await?;
    if tokio::fs::metadata(&file).await?.len() > MAX_BYTES {
        return Ok(None);
    }
    Ok(Some(tokio::fs::read(&file).await?))
}

/// For reading, and not for `git apply`.
pub async fn start_of_diff(
    git: &Git,
    base: &str,
    head: &str,
    max_bytes: usize,
) -> anyhow::Result<String> {
    let (file, mut bytes) = (write_diff(git, &[base, head]).await?, Vec::new());
    let mut start = tokio::fs::File::open(&file).await?.take(max_bytes as u64);
    let is_cut = start.read_to_end(&mut bytes).await? == max_bytes;
    let end = if is_cut {
        "\n(The rest is left out here.)\n"
    } else {
        ""
    };
    Ok(String::from_utf8_lossy(&bytes).into_owned() + end)
}

/// It goes by way of a file, since it need not be UTF-8. Git is stopped soon after that passes the limit.
async fn write_diff(git: &Git, arguments: &[&str]) -> anyhow::Result<NamedTempFile> {
    let file = spawn_blocking(NamedTempFile::new).await??;
    let output = format!("--output={}", file.path().display());
    let diff = [
        &DIFF[..],
        &["--patch", "--find-renames", &output],
        arguments,
    ]
    .concat();
    let overflow = async {
        while !tokio::fs::metadata(&file)
            .await
            .is_ok_and(|file| file.len() > MAX_BYTES)
        {
            sleep(CHECK_SIZE_EVERY).await;
        }
    };
    tokio::select! {
    written = git.run(&diff) => drop(written?),
    () = overflow => {}
    }
    Ok(file)
}

/// Its id is always the same, so that a task's later outcome replaces it.
pub fn artifact(changes: &Changes, patch: Option<Vec<u8>>) -> (Artifact, Contents) {
    let mut contents = Contents::default();
    let file = patch.map(|patch| {
        let fields = [("filename", FILE_NAME), ("mediaType", "text/x-diff")];
        Part::File(
            contents.add_file(patch),
            fields
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    });
    let mut data = json!(changes);
    let text = data.to_string();
    if text.len() > INLINE_BYTES {
        data = contents.add(text.into_bytes(), Form::Object).into();
    }
    let artifact = Artifact {
        artifact_id: ARTIFACT.into(),
        parts: file
            .into_iter()
            .chain([Part::Data(data, Map::new())])
            .collect(),
        name: Some(ARTIFACT.into()),
        description: None,
        metadata: None,
    };
    (artifact, contents)
}
