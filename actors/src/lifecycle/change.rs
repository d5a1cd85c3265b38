//! What an outcome says of the task's change, in onit's words and not the worker's.

use serde_json::{Map, json};

use super::Task;
use crate::model::{
    Artifact, CHANGES_ARTIFACT, Change, MAX_PATCH_BYTES, Outcome, PATCH_FILE, Part, Patch,
};

/// Enough to say where to look, without burying the answer.
const MAX_NAMED: usize = 5;

impl Task {
    pub(super) fn with_change(&self, mut outcome: Outcome) -> Outcome {
        let Some(checkout) = &self.record.work.checkout else {
            return outcome;
        };
        let mut lines = Vec::from_iter(
            checkout
                .branch
                .iter()
                .map(|branch| format!("Branch: {branch}")),
        );
        if let Some(change) = &checkout.change {
            lines.extend(describe(change));
            outcome
                .artifacts
                .retain(|it| it.artifact_id != CHANGES_ARTIFACT);
            outcome
                .artifacts
                .extend(change.patch.as_ref().map(|patch| artifact(change, patch)));
        }
        if !lines.is_empty() {
            outcome.text += &format!("\n\n{}", lines.join("\n"));
        }
        outcome
    }
}

fn describe(change: &Change) -> Vec<String> {
    let mut lines = Vec::new();
    if change.pushed && change.branch.is_some() {
        lines.push("The branch is pushed.".into());
    }
    if !change.left_out.is_empty() {
        let all = change
            .left_out
            .iter()
            .map(|it| format!("{} ({})", one_line(&it.path), it.reason));
        lines.push(format!("Left out: {}.", some_of(all)));
    }
    if change.patch.as_ref().is_some_and(|it| it.is_too_large) {
        let limit = MAX_PATCH_BYTES >> 20;
        lines.push(format!(
            "The patch is left out, because it is too large: the limit is {limit} MiB."
        ));
    }
    lines
}

/// Its id is always the same, so that a task's later outcome replaces it.
fn artifact(change: &Change, patch: &Patch) -> Artifact {
    let left_out: Vec<_> = change
        .left_out
        .iter()
        .map(|it| json!({ "path": it.path, "reason": it.reason.to_string() }))
        .collect();
    let mut data = json!({
        "start": change.start,
        "base": change.base,
        "head": change.head,
        "branch": change.branch,
        "files": patch.files,
        "pushed": change.pushed,
        "left_out": left_out,
    });
    if patch.is_too_large {
        data["patch_missing"] = true.into();
    }
    let fields = [("filename", PATCH_FILE), ("mediaType", "text/x-diff")];
    let file = patch.bytes.clone().map(|bytes| {
        Part::File(
            bytes,
            fields
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    });
    Artifact {
        artifact_id: CHANGES_ARTIFACT.into(),
        parts: file
            .into_iter()
            .chain([Part::Data(data, Map::new())])
            .collect(),
        name: Some(CHANGES_ARTIFACT.into()),
        description: None,
        metadata: None,
    }
}

pub(super) fn some_of(all: impl ExactSizeIterator<Item = String>) -> String {
    let more = if all.len() > MAX_NAMED {
        " and more"
    } else {
        ""
    };
    all.take(MAX_NAMED).collect::<Vec<_>>().join(", ") + more
}

/// A worker chose the path, and must not add a line of its own to onit's.
pub(super) fn one_line(path: &str) -> String {
    path.replace(
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'),
        " ",
    )
}
