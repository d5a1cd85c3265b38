//! Updates: one for each tick of the task's cadence, and never a pile of them.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Effect, Measure, Task, sentence,
    state::{outbox::Outgoing, record::Update},
};
use crate::{
    backoff::after,
    content::Text,
    model::{Kind, Message, Part, Summary, SummaryRequest},
};

const EXCERPT_CHARACTERS: usize = 2000;
const PARKED: &str = "The task is waiting on delegated work.";
const AWAITING_APPROVAL: &str = "The work is waiting for a step to be approved.";
const QUEUED: &str = "The task is queued and will start as soon as a worker is free.";

#[derive(Debug, Default)]
pub(super) struct Progress {
    pub next_tick: Option<Timestamp>,
    /// The start of the caller's text, for the summarizer.
    excerpt: String,
    summarizing: Option<Summarizing>,
}

#[derive(Debug)]
struct Summarizing {
    elapsed: u64,
    /// The names that the summarizer saw, which the turn may have forgotten by now.
    tools: Vec<String>,
}

impl Progress {
    pub fn lacks_excerpt(&self) -> bool {
        self.excerpt.is_empty()
    }

    pub fn is_summarizing(&self) -> bool {
        self.summarizing.is_some()
    }
}

impl Task {
    pub(super) fn keep_cadence(&mut self) {
        let interval = self.policy.interval_seconds;
        if interval == 0 || self.shutdown.has_begun() || self.record.open_generation().is_none() {
            self.progress.next_tick = None;
            return self.abandon_summary();
        }
        let age = self.now.duration_since(self.record.anchor).as_secs();
        let elapsed = u64::try_from(age).unwrap_or(0) / interval * interval;
        if self.progress.next_tick.is_some_and(|tick| tick <= self.now) {
            self.tick(elapsed);
        }
        self.progress.next_tick = Some(after(
            self.record.anchor,
            Duration::from_secs(elapsed + interval),
        ));
    }

    pub(super) fn on_summarized(&mut self, elapsed: u64, summary: Option<Summary>) {
        if let Some(summary) = &summary {
            self.on_summary_usage(summary.usage);
        }
        let Some(mut asked) = self.progress.summarizing.take_if(|s| s.elapsed == elapsed) else {
            return;
        };
        asked.tools.extend(self.slot.tools());
        let checked = summary.and_then(|it| sentence::check(&it.sentence, &asked.tools));
        self.step
            .measures
            .extend(checked.is_none().then_some(Measure::Fallback));
        self.write_update(
            elapsed,
            checked.unwrap_or_else(|| sentence::FALLBACK.into()),
        );
    }

    pub(super) fn abandon_summary(&mut self) {
        if self.progress.summarizing.take().is_some() {
            self.perform(Effect::AbandonSummary);
        }
    }

    /// Keeps what the summarizer may see of the messages that a turn gets.
    pub(super) fn remember_request(&mut self, messages: &[Message]) {
        let parts = messages.iter().flat_map(|message| &message.parts);
        let texts = parts.filter_map(Part::text).map(Text::start);
        let characters = texts.flat_map(|text| "\n".chars().chain(text.chars()));
        self.progress.excerpt = characters.skip(1).take(EXCERPT_CHARACTERS).collect();
    }

    fn tick(&mut self, elapsed: u64) {
        let last = self.record.last_update.as_ref();
        let skipped = self
            .record
            .current()
            .is_none_or(|g| !g.stage.is_acknowledged())
            || !self.reads.verified
            || self.record.outbox.has(Kind::Update)
            || self.record.approvals.is_asking()
            || self.progress.summarizing.is_some()
            || last.is_some_and(|last| last.elapsed >= elapsed);
        if skipped {
            // An update brings a read with it. A lost cancellation must be noticed without one too.
            self.reads.wanted |= !self.sends.retries().was_asked_to_wait();
            return;
        }
        if self.parked_until().is_some() {
            return self.write_update(elapsed, PARKED.into());
        }
        if self.record.request().is_some() {
            return self.write_update(elapsed, AWAITING_APPROVAL.into());
        }
        if let Some(wrap_up) = self
            .record
            .wrap_up
            .as_ref()
            .filter(|_| !self.record.has_live_attempt())
        {
            let sentence = match wrap_up.failing_since {
                Some(_) => format!(
                    "The work could not be {} yet, and that is being tried again.",
                    wrap_up.step.goal()
                ),
                None => format!("The work is being {}.", wrap_up.step.goal()),
            };
            return self.write_update(elapsed, sentence);
        }
        if !self.record.has_live_attempt() {
            let sentence = match (self.blocker.budget(), self.outage_reason()) {
                (Some(cause), _) => format!("The task is queued: {cause}."),
                (None, Some(it)) => format!("The task is queued. {}", self.say_unavailable(it)),
                (None, None) => QUEUED.into(),
            };
            return self.write_update(elapsed, sentence);
        }
        let request = SummaryRequest {
            task: self.progress.excerpt.clone(),
            tools: self.slot.tools(),
            previous: last.map(|last| last.sentence.clone()).unwrap_or_default(),
        };
        let tools = request.tools.clone();
        self.progress.summarizing = Some(Summarizing { elapsed, tools });
        self.perform(Effect::Summarize { elapsed, request });
    }

    fn write_update(&mut self, elapsed: u64, sentence: String) {
        let Some(message) = self.record.open_generation().map(|g| g.message.clone()) else {
            return;
        };
        let text = format!("{sentence} ({elapsed}s elapsed)");
        self.write(Outgoing::new(&message, Kind::Update, text));
        self.edit().last_update = Some(Update { elapsed, sentence });
    }
}
