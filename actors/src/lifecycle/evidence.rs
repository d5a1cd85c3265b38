//! What an outcome shows of its checks, its tests and its reviews. Nothing that a worker writes can pass for it.

use serde_json::Map;

use super::{
    Task,
    change::{one_line, some_of},
    state::delegations::Delegation,
};
use crate::model::{
    Artifact, CHANGES_ARTIFACT, Change, CheckResult, Checks, Outcome, Part, REVIEW_ARTIFACT,
    is_review,
};

/// It begins each of onit's lines, and none of a worker's.
const MARK: &str = "onit: ";
const LINE_ENDS: [char; 7] = ['\n', '\r', '\x0b', '\x0c', '\u{85}', '\u{2028}', '\u{2029}'];
/// Of all reviews together. It leaves a pull request's body room for the answer.
const MAX_PUBLISHED_BYTES: usize = 20_000;

impl Task {
    pub(super) fn set_apart_from_evidence(&self, outcome: &mut Outcome) {
        for artifact in &mut outcome.artifacts {
            for name in [&mut artifact.artifact_id]
                .into_iter()
                .chain(&mut artifact.name)
            {
                if name == CHANGES_ARTIFACT || is_review(name) {
                    name.insert_str(0, "worker-");
                }
            }
        }
        if self.record.work.checkout.is_some() && outcome.text.split(LINE_ENDS).any(looks_marked) {
            let lines = outcome.text.split_inclusive(LINE_ENDS);
            outcome.text = lines
                .flat_map(|line| [if looks_marked(line) { "> " } else { "" }, line])
                .collect();
        }
    }

    /// Its lines.
    pub(super) fn evidence(&self) -> Vec<String> {
        let change = self.change();
        let mut lines =
            Vec::from_iter(change.and_then(|it| Some(describe(it.checks.as_ref()?, it))));
        if let Some(tests) = change
            .map(|it| &it.changed_tests)
            .filter(|it| !it.is_empty())
        {
            let named = some_of(tests.iter().map(|it| one_line(it)));
            lines.push(format!(
                "The change edits or deletes tests or check scripts: {named}."
            ));
        }
        lines.extend(self.record.delegations.iter().map(|delegation| {
            let peer = one_line(delegation.peer.as_str());
            match delegation.last_answer() {
                Some(_) => format!(
                    "{peer} was asked, and its own answer is attached as {}.",
                    id_of(delegation)
                ),
                None => format!("{peer} was asked, and has given no answer."),
            }
        }));
        lines
            .into_iter()
            .map(|line| format!("{MARK}{line}"))
            .collect()
    }

    pub(super) fn reviews(&self) -> impl Iterator<Item = Artifact> {
        self.record.delegations.iter().filter_map(|delegation| {
            let id = id_of(delegation);
            let fields = Map::from_iter([("filename".into(), format!("{id}.md").into())]);
            Some(Artifact {
                parts: vec![Part::Text(delegation.last_answer()?.into(), fields)],
                description: Some(format!("The last answer of {}", delegation.peer)),
                name: Some(id.clone()),
                artifact_id: id,
                metadata: None,
            })
        })
    }

    /// A pull request has no artifacts, so the reviews are quoted.
    pub(super) fn evidence_for_publishing(&self) -> String {
        let mut paragraphs = self.evidence();
        let answers: Vec<_> = self
            .record
            .delegations
            .iter()
            .filter_map(|it| Some((id_of(it), it.last_answer()?)))
            .collect();
        for (id, answer) in &answers {
            let mut quoted = format!(
                "> {}",
                answer
                    .trim()
                    .replace("\r\n", "\n")
                    .replace(LINE_ENDS, "\n> ")
            );
            let room = MAX_PUBLISHED_BYTES / answers.len();
            if quoted.len() > room {
                quoted.truncate(quoted.floor_char_boundary(room));
                quoted += "\n\n(The rest is left out here.)";
            }
            paragraphs.push(format!("{MARK}{id}:\n{quoted}"));
        }
        paragraphs.join("\n\n")
    }
}

fn describe(checks: &Checks, Change { head, branch, .. }: &Change) -> String {
    let mut line = match checks.result {
        CheckResult::NotRun if branch.is_none() => {
            return "Nothing has changed, so nothing was checked.".into();
        }
        CheckResult::NotRun => format!("Commit {head:.12} was not checked"),
        CheckResult::Passed => format!("Commit {head:.12} passed {}", checks.names()),
        CheckResult::Failed(kind) => {
            format!("Commit {head:.12} failed the {}", checks.name_of(kind))
        }
    };
    match checks.rounds {
        0 => line += ".",
        1 => line += ", after going back to the worker once.",
        rounds => line += &format!(", after going back to the worker {rounds} times."),
    }
    if checks.base_fails {
        line += " The check fails on the base.";
    }
    one_line(&line)
}

fn id_of(delegation: &Delegation) -> String {
    format!("{REVIEW_ARTIFACT}{}", delegation.id)
}

/// Markup and invisible characters would make no difference to a reader.
fn looks_marked(line: &str) -> bool {
    let seen = line.chars().filter(|it| it.is_alphanumeric() || *it == ':');
    let mark = MARK.trim_end();
    seen.take(mark.len())
        .map(|it| it.to_ascii_lowercase())
        .eq(mark.chars())
}
