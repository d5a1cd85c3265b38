//! Reading the threads that have changed, and journaling what they ask for.

use jiff::{SignedDuration, Timestamp};

use super::{Connector, Error, Result, brief};
use crate::{
    a2a::start::Asked,
    forge::{
        self,
        model::{Comment, Mark, Post, Thread, User},
        store::{Action, Conversation, Cursor, Request},
        text::{self, MARKER},
    },
};

/// A list may lag behind what it lists.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);
/// Times have steps of a second, so a thread may change again with the same `updated_at` for this long.
const UNSETTLED: SignedDuration = SignedDuration::from_secs(2);

const EDITED: &str = "That comment was edited before I read it, so I have not acted on it. Write it again as a new one.";
const CHANGED: &str = "Its author may not give me work, and this may have changed since you asked. Read it again, and ask once more.";
const FORK: &str = "This pull request comes from a fork, and I run no code from one.";
const CLOSED: &str = "This is closed. Reopen it, and ask again.";
const CAPPED: &str = "This thread has had all its runs for the hour. Ask again later.";

/// Something that a person has done.
pub(super) struct Event {
    id: String,
    by: User,
    at: Timestamp,
    deed: Deed,
}

enum Deed {
    Comment(Comment),
    /// onit's label, or its assignment.
    Marking,
    Review {
        words: String,
        asks_for_changes: bool,
    },
}

/// A thread as one reading has it.
struct Reading<'r> {
    thread: &'r Thread,
    me: String,
    events: Vec<Event>,
    requests: Vec<Request>,
    /// Its own, or its pull request's. Another's pull request has its own once that is read.
    conversation: Conversation,
    is_own_pull: bool,
}

pub(super) fn since(cursor: Cursor) -> Timestamp {
    cursor.began.max(cursor.latest - OVERLAP)
}

impl Connector {
    /// Gives the time from which events are news, but for those that it has journaled as past.
    pub(super) async fn pass_over_the_past(&mut self) -> Result<Timestamp> {
        let me = self.forge.api.own_login().await?;
        let began = Timestamp::from_second((self.forge.api.now() - UNSETTLED).as_second())
            .unwrap_or_default();
        for thread in self.forge.api.changed_since(began).await? {
            for Event { id, at, .. } in self
                .events_on(&thread, &me, began)
                .await?
                .into_iter()
                .filter(|it| it.at >= began)
            {
                self.store
                    .save(&Request {
                        id,
                        at,
                        thread: thread.number,
                        ..Request::default()
                    })
                    .await?;
            }
        }
        Ok(began)
    }

    pub(super) async fn read_changed_threads(&mut self) -> Result<()> {
        let Some(cursor) = self.store.cursor().await? else {
            return Ok(());
        };
        let me = self.forge.api.own_login().await?;
        let listed_at = self.forge.api.now();
        let threads = self.forge.api.changed_since(since(cursor)).await?;
        for thread in &threads {
            if self.seen.get(&thread.number) == Some(&thread.updated_at) {
                continue;
            }
            let is_settled = thread.updated_at + UNSETTLED < self.forge.api.now();
            match self.read_thread(thread, &me, since(cursor)).await {
                Ok(is_whole) => self
                    .seen
                    .extend((is_whole && is_settled).then_some((thread.number, thread.updated_at))),
                // It has been deleted or moved, unless the token has lost the whole repository.
                Err(Error::Forge(forge::Error::Refused(301 | 404 | 410, _))) => {
                    drop(self.forge.api.default_branch().await?)
                }
                Err(error) => return Err(error),
            }
        }
        self.seen.retain(|_, at| *at >= since(cursor));
        let latest = threads
            .iter()
            .map(|it| it.updated_at)
            .max()
            .filter(|it| cursor.latest < *it && *it <= listed_at);
        match latest {
            Some(latest) => Ok(self.store.save_cursor(Cursor { latest, ..cursor }).await?),
            None => Ok(()),
        }
    }

    /// Whether the person may start work.
    pub(super) async fn is_allowed(&mut self, user: &User) -> Result<bool> {
        let is_listed = self
            .forge
            .config
            .allow
            .as_ref()
            .map(|all| all.iter().any(|it| user.is(it)));
        if user.is_bot() || is_listed == Some(false) || user.login.is_empty() {
            return Ok(is_listed == Some(true));
        }
        if !self.allowed.contains_key(&user.login) {
            self.allowed
                .insert(user.login.clone(), self.forge.api.may_push(user).await?);
        }
        Ok(self.allowed[&user.login])
    }

    pub(super) fn is_capped(&self, requests: &[Request]) -> bool {
        let hour_ago = self.forge.api.now() - SignedDuration::from_hours(1);
        requests
            .iter()
            .filter(|it| it.is_run && it.at > hour_ago)
            .count()
            >= self.forge.config.runs_per_hour.get()
    }

    /// `false` if it has events that are newer than the list which named it. They wait for the next, which has the subject as they found it.
    async fn read_thread(&mut self, thread: &Thread, me: &str, since: Timestamp) -> Result<bool> {
        let mut pull = self.store.pull(thread.number).await?;
        let own = || Conversation {
            caller: self.forge.caller(),
            context: format!("issue-{}", thread.number).into(),
        };
        let mut reading = Reading {
            thread,
            me: me.into(),
            conversation: pull.as_ref().map_or_else(own, |it| it.conversation.clone()),
            is_own_pull: pull.is_some(),
            events: self.events_on(thread, me, since).await?,
            requests: self.store.requests_on(thread.number).await?,
        };
        let (mut last_word, mut is_whole) = (None, true);
        for index in 0..reading.events.len() {
            let event = &reading.events[index];
            if event.at > thread.updated_at + self.forge.api.lag()
                && event.at + UNSETTLED * 5 > self.forge.api.now()
            {
                is_whole = false;
                break;
            } else if event.at < since {
                continue;
            }
            if reading.is_own_pull && self.is_allowed(&event.by).await? {
                last_word = Some(event.id.clone());
            }
            if !reading.requests.iter().any(|it| it.id == event.id)
                && let Some(request) = self.judge(&reading, event).await?
            {
                self.store.save(&request).await?;
                reading.requests.push(request);
            }
        }
        if let Some(pull) = &mut pull {
            pull.last_word = last_word.unwrap_or(pull.last_word.clone());
            pull.ending.take_if(|_| thread.is_open());
            self.store.save_pull(pull).await?;
            self.looks.remove(&pull.number);
        } else if !thread.is_open() {
            self.note_closed(thread, &reading.requests).await?;
        }
        Ok(is_whole)
    }

    async fn note_closed(&self, thread: &Thread, requests: &[Request]) -> Result<()> {
        let at = thread.closed_at.unwrap_or(thread.updated_at);
        let id = format!("closed-{}-{}", thread.number, at.as_second());
        if let Some(last) = requests
            .iter()
            .rfind(|it| it.is_run)
            .filter(|_| !requests.iter().any(|it| it.id == id))
        {
            let (thread, conversation) = (thread.number, last.conversation.clone());
            // An issue's pull request goes on without it.
            let is_watched = self
                .store
                .open_pulls()
                .await?
                .iter()
                .any(|it| it.conversation == conversation);
            let action = (!is_watched).then_some(Action::End);
            self.store
                .save(&Request {
                    id,
                    thread,
                    at,
                    conversation,
                    action,
                    ..Request::default()
                })
                .await?;
        }
        Ok(())
    }

    /// Oldest first, with none of onit's own, or of another onit.
    async fn events_on(&self, thread: &Thread, me: &str, since: Timestamp) -> Result<Vec<Event>> {
        let (api, number, mut events) = (&self.forge.api, thread.number, Vec::new());
        for it in api
            .comments(number)
            .await?
            .into_iter()
            .filter(|it| !it.body.contains(MARKER))
        {
            events.push(Event {
                id: format!("comment-{}", it.id),
                by: it.user.clone(),
                at: it.created_at,
                deed: Deed::Comment(it),
            });
        }
        let is_label = |name: &str| name.eq_ignore_ascii_case(&self.forge.config.label);
        let (has_label, is_assigned) = (
            thread.labels.iter().any(|it| is_label(&it.name)),
            thread.assignees.iter().any(|it| it.is(me)),
        );
        if thread.is_pull_request() {
            for review in api
                .reviews(number)
                .await?
                .into_iter()
                .filter(|it| it.stands())
            {
                if let Some(at) = review.submitted_at.filter(|at| *at >= since) {
                    let words =
                        brief::review(&review, &api.inline_comments(number, review.id).await?);
                    let deed = Deed::Review {
                        words,
                        asks_for_changes: review.asks_for_changes(),
                    };
                    events.extend((!review.body.contains(MARKER)).then(|| Event {
                        id: format!("review-{}", review.id),
                        by: review.user,
                        at,
                        deed,
                    }));
                }
            }
        } else if has_label || is_assigned {
            for it in api.markings(number).await? {
                let is_for_onit = match &it.mark {
                    Mark::Label(name) => has_label && is_label(name),
                    Mark::Assignee(user) => is_assigned && user.is(me),
                };
                events.extend(is_for_onit.then(|| Event {
                    id: format!("marking-{}", it.id),
                    by: it.by,
                    at: it.at,
                    deed: Deed::Marking,
                }));
            }
        }
        events.retain(|it| !it.by.is(me));
        events.sort_by_key(|it| it.at);
        Ok(events)
    }

    /// `None` if it is not meant for onit. One that is, and comes to nothing, is journaled all the same, so that it never will.
    async fn judge(&mut self, reading: &Reading<'_>, event: &Event) -> Result<Option<Request>> {
        let (thread, requests) = (reading.thread, &reading.requests);
        let mut request = Request {
            id: event.id.clone(),
            thread: thread.number,
            at: event.at,
            person: event.by.login.clone(),
            conversation: reading.conversation.clone(),
            ..Request::default()
        };
        let (words, receipt, asking) = match &event.deed {
            Deed::Comment(it) => (
                it.body.as_str(),
                Post::Comment(it.id),
                reading.question_before(it),
            ),
            Deed::Review { words, .. } => (words.as_str(), Post::Thread(thread.number), None),
            Deed::Marking => ("Resolve this issue.", Post::Thread(thread.number), None),
        };
        if asking.is_none() && !reading.is_for_onit(event) {
            return Ok(None);
        }
        let is_repeat = matches!(event.deed, Deed::Marking)
            && requests.iter().any(|it| it.is_run && it.is_open());
        if is_repeat || !self.is_allowed(&event.by).await? {
            return Ok(Some(request));
        }
        if let Some(last) = requests
            .iter()
            .rfind(|it| it.is_run)
            .filter(|_| !reading.is_own_pull)
        {
            request.conversation = last.conversation.clone();
        }
        let say = |words: &str| Action::Say(words.into());
        let action = match (&event.deed, asking) {
            _ if text::asks_to_cancel(words, &reading.me) => Action::Cancel,
            _ if self.is_capped(requests) => {
                // Each word of onit's could set another bot off again.
                let is_told = requests
                    .iter()
                    .rev()
                    .take_while(|it| !it.is_run)
                    .any(|it| it.id.starts_with("capped"));
                if !is_told {
                    self.store.save(&request).await?;
                    (request.id, request.action) =
                        (format!("capped-{}", request.id), Some(say(CAPPED)));
                }
                return Ok(Some(request));
            }
            (Deed::Comment(it), _) if it.updated_at > it.created_at + self.forge.api.lag() => {
                say(EDITED)
            }
            _ if !thread.is_open() => say(CLOSED),
            (_, Some(asked)) => {
                request.conversation = asked.conversation.clone();
                Action::Answer {
                    text: format!("{} answers:\n{}", request.person, text::visible(words)),
                    task: asked.task.clone().unwrap_or_default(),
                }
            }
            (_, None) => self
                .start(reading, words, &mut request)
                .await?
                .unwrap_or_else(say),
        };
        request.is_run = matches!(action, Action::Start { .. } | Action::Answer { .. });
        request.receipt = Some(receipt).filter(|_| !matches!(action, Action::Say(_)));
        Ok(Some(Request {
            action: Some(action),
            ..request
        }))
    }

    /// The inner error is for the thread.
    async fn start(
        &mut self,
        reading: &Reading<'_>,
        words: &str,
        request: &mut Request,
    ) -> Result<std::result::Result<Action, &'static str>> {
        let (thread, mut asked) = (reading.thread, Asked::default());
        if !thread.is_pull_request() {
            (request.closes, asked.title) = (
                Some(thread.number),
                Some(text::inert_line(&text::visible(&thread.title))),
            );
        } else if !reading.is_own_pull {
            let pull = self.forge.api.pull_request(thread.number).await?;
            if pull.is_from_outside() {
                return Ok(Err(FORK));
            } else if self.runner.config.git.allows(&pull.head.branch) {
                (request.conversation.context, asked.branch) = (
                    format!("pull-{}", thread.number).into(),
                    Some(pull.head.branch),
                );
            } else {
                // A conversation starts once, and this one could not follow the branch.
                request.conversation.context =
                    format!("pull-{}-{:.8}", thread.number, pull.head.sha).into();
                (request.base, asked.from) = (Some(pull.head.branch), Some(pull.head.sha));
            }
        }
        asked
            .title
            .get_or_insert_with(|| format!("Follow up on #{}", thread.number));
        let mut subject = brief::subject_of(thread);
        if !thread.user.is(&reading.me) && !self.is_allowed(&thread.user).await? {
            match (
                self.is_as_it_was_asked_about(reading).await?,
                reading
                    .requests
                    .iter()
                    .rev()
                    .find_map(|it| it.subject.clone()),
            ) {
                (true, _) => request.subject = Some(subject.clone()),
                (false, Some(known)) => {
                    (subject, asked.title) =
                        (known.clone(), known.lines().next().map(text::inert_line))
                }
                (false, None) => return Ok(Err(CHANGED)),
            }
        }
        let last_run = reading
            .requests
            .iter()
            .rfind(|it| it.is_run && it.conversation == request.conversation)
            .map(|it| it.at);
        let mut earlier = Vec::new();
        for event in reading
            .events
            .iter()
            .take_while(|it| it.id != request.id)
            .filter(|it| Some(it.at) >= last_run)
        {
            let is_request = reading
                .requests
                .iter()
                .any(|it| it.id == event.id && it.is_run);
            if let Deed::Comment(comment) = &event.deed
                && !is_request
                && comment.updated_at <= request.at
                && self.is_allowed(&event.by).await?
            {
                earlier.push(comment);
            }
        }
        let text = brief::request(
            thread,
            &self.forge.config.repository,
            &subject,
            &earlier,
            &request.person,
            words,
        );
        Ok(Ok(Action::Start { text, asked }))
    }

    /// No forge's list tells when a thread's text was edited, only that nothing has changed since some time.
    async fn is_as_it_was_asked_about(&mut self, reading: &Reading<'_>) -> Result<bool> {
        let since = reading.thread.updated_at - self.forge.api.lag();
        for event in reading
            .events
            .iter()
            .filter(|it| it.at >= since && reading.is_for_onit(it))
        {
            if self.is_allowed(&event.by).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Reading<'_> {
    fn is_for_onit(&self, event: &Event) -> bool {
        match &event.deed {
            Deed::Comment(it) => text::mentions(&it.body, &self.me),
            Deed::Review {
                words,
                asks_for_changes,
            } => *asks_for_changes && self.is_own_pull || text::mentions(words, &self.me),
            Deed::Marking => true,
        }
    }

    /// The request whose question this comment is the first to follow.
    fn question_before(&self, comment: &Comment) -> Option<&Request> {
        let is_answered = |asked: &Request| {
            self.requests.iter().any(|it| matches!(&it.action, Some(Action::Answer { task, .. }) if Some(task) == asked.task.as_ref()))
        };
        self.requests.iter().rfind(|it| {
            it.task.is_some() && it.question.is_some_and(|id| id < comment.id) && !is_answered(it)
        })
    }
}
