//! The inbox on a real journal, with no actors around it.

use std::time::Duration;

use jiff::Timestamp;
use onit_actors::{
    journal::Journal,
    lifecycle::Cancellation,
    model::{Caller, Delivery, Intent, Kind, Part, Reply, TaskId, TaskState, TaskView, Window},
    ports::Authority,
    supervisor::Allowance,
};
use tempfile::TempDir;

use super::{
    Inbox, Refusal, StoredMessage,
    changes::{Canceler, Limits, PostRequest, Rules, Via},
};

#[test]
fn a_repeated_reply_is_recorded_once_and_nothing_follows_an_outcome() {
    with_a_task(async |inbox| {
        let outcome = reply(1, "m1", Some(Intent::Complete));

        assert_eq!(inbox.reply(outcome.clone()).await, Delivery::Delivered);
        assert_eq!(inbox.reply(outcome.clone()).await, Delivery::Delivered);
        assert_eq!(inbox.reply(reply(2, "m1", None)).await, Delivery::Stopped);
        assert_eq!(post(inbox, webhook("m2")).await, Err(Refusal::Ended));
        assert_eq!(
            inbox.cancel(&t1(), Canceler::Operator).await,
            Err(Refusal::Ended)
        );

        let task = view(inbox).await;
        assert_eq!((task.state, task.messages.len()), (TaskState::Completed, 2));
    });
}

#[test]
fn a_follow_up_holds_back_the_outcome_before_it_but_not_an_update() {
    with_a_task(async |inbox| {
        assert_eq!(post(inbox, webhook("m2")).await, Ok(t1()));

        let outcome = reply(1, "m1", Some(Intent::Complete));
        assert_eq!(inbox.reply(outcome.clone()).await, Delivery::Superseded);
        assert_eq!(inbox.reply(reply(2, "m1", None)).await, Delivery::Delivered);
        assert_eq!(view(inbox).await.state, TaskState::Working);
    });
}

#[test]
fn a_task_takes_messages_only_from_its_caller_and_in_its_context() {
    with_a_task(async |inbox| {
        let foreign = PostRequest {
            caller: named("bob"),
            ..webhook("m1")
        };
        let misplaced = PostRequest {
            context: Some("c2".into()),
            ..webhook("m1")
        };

        assert_eq!(post(inbox, foreign).await, Err(Refusal::Taken));
        assert_eq!(post(inbox, misplaced).await, Err(Refusal::OtherContext));
    });
}

#[test]
fn a_message_id_marks_a_retry_within_a_webhooks_task_or_an_a2a_caller() {
    with_a_task(async |inbox| {
        for (caller, via, task, taken_by) in [
            ("ada", Via::Webhook, "t2", "t2"),
            ("ada", Via::Opening, "t3", "t3"),
            ("ada", Via::Opening, "t4", "t3"),
            ("bob", Via::Opening, "t5", "t5"),
        ] {
            let posting = PostRequest {
                caller: named(caller),
                task: task.into(),
                via,
                ..webhook("m1")
            };
            assert_eq!(post(inbox, posting).await, Ok(taken_by.into()));
        }
    });
}

#[test]
fn a_late_cancellation_spares_a_follow_up() {
    with_a_task(async |inbox| {
        assert_eq!(post(inbox, webhook("m2")).await, Ok(t1()));

        assert_eq!(
            cancel(inbox, Some("m1"), Timestamp::MAX).await,
            Err(Refusal::Late)
        );
        assert_eq!(
            cancel(inbox, None, Timestamp::UNIX_EPOCH).await,
            Err(Refusal::Late)
        );
        assert_eq!(cancel(inbox, None, Timestamp::MAX).await, Ok("m2".into()));
    });
}

#[test]
fn a_slow_clock_can_cancel_a_first_message_and_do_so_twice() {
    with_a_task(async |inbox| {
        for _ in 0..2 {
            assert_eq!(
                cancel(inbox, None, Timestamp::UNIX_EPOCH).await,
                Ok("m1".into())
            );
        }

        let task = inbox
            .task(&"ada".into(), &t1(), None)
            .await
            .expect("the task");
        assert_eq!(
            (task.header.state, task.events.len()),
            (TaskState::Canceled, 2)
        );
    });
}

#[test]
fn only_an_ended_task_is_pruned_and_a_replay_cannot_start_it_again() {
    with_a_task(async |inbox| {
        let tomorrow = Timestamp::now() + Duration::from_secs(86_400);
        inbox.reply(reply(1, "m1", Some(Intent::AskCaller))).await;
        let is_left_after = async |before| {
            assert_eq!(inbox.prune(before).await, Ok(true));
            inbox
                .read(&t1(), &Window::ALL)
                .await
                .expect("a read")
                .is_some()
        };
        assert!(is_left_after(tomorrow).await);
        assert!(inbox.cancel(&t1(), Canceler::Operator).await.is_ok());
        assert!(is_left_after(Timestamp::UNIX_EPOCH).await);

        assert!(!is_left_after(tomorrow).await);

        assert_eq!(post(inbox, webhook("m1")).await, Err(Refusal::Ended));
        assert_eq!(cancel(inbox, None, tomorrow).await, Err(Refusal::Ended));
        assert_eq!(inbox.list_active().await, Ok(Vec::new()));
    });
}

#[test]
fn a_dialogue_leaves_out_receipts_and_updates_by_their_kind_and_not_by_their_words() {
    with_a_task(async |inbox| {
        for (serial, kind) in [
            (1, Kind::Receipt),
            (2, Kind::Update),
            (3, Kind::EarlierAnswer),
        ] {
            let text = format!("{kind} (5s elapsed)");
            inbox
                .reply(Reply {
                    text,
                    kind,
                    ..reply(serial, "m1", None)
                })
                .await;
        }

        let dialogue = inbox.dialogue(&t1()).await.expect("a read");

        let texts: Vec<_> = dialogue.iter().flat_map(|it| it.texts()).collect();
        assert_eq!(texts, ["hello", "earlier_answer (5s elapsed)"]);
    });
}

/// Runs `test` on an inbox in which `ada` has started the task `t1` with the message `m1`.
fn with_a_task(test: impl AsyncFnOnce(&Inbox)) {
    let folder = TempDir::new().expect("a folder");
    actix::System::new().block_on(async {
        let journal = Journal::open(&folder.path().join("journal.db")).expect("a journal");
        let inbox = Inbox::new(journal);
        assert_eq!(post(&inbox, webhook("m1")).await, Ok(t1()));
        test(&inbox).await;
    });
}

fn named(name: &str) -> Caller {
    Caller {
        id: name.into(),
        handle: name.into(),
        organization: None,
    }
}

fn t1() -> TaskId {
    "t1".into()
}

fn webhook(message: &str) -> PostRequest {
    PostRequest {
        agent: Default::default(),
        caller: named("ada"),
        task: t1(),
        context: Some("c1".into()),
        message: StoredMessage::new(message.into(), vec![Part::from_text("hello")]),
        hops: 0,
        via: Via::Webhook,
        push: None,
    }
}

fn reply(serial: u64, answers: &str, intent: Option<Intent>) -> Reply {
    Reply {
        task: t1(),
        serial,
        answers: answers.into(),
        kind: intent.map_or(Kind::Update, Kind::Outcome),
        text: "hello yourself".into(),
        artifacts: Vec::new(),
    }
}

async fn post(inbox: &Inbox, posting: PostRequest) -> Result<TaskId, Refusal> {
    let rules = Rules {
        max_open_tasks: None,
        deduplicate: true,
    };
    let limits = Limits {
        rules,
        allowance: Allowance::ANY,
    };
    let posted = inbox.post(posting, Default::default(), limits).await;
    posted.map(|posted| posted.task.id)
}

/// Cancels by webhook, and returns the message that the actor would be told of.
async fn cancel(inbox: &Inbox, message: Option<&str>, at: Timestamp) -> Result<String, Refusal> {
    let asked = Cancellation {
        discards: false,
        context: "c1".into(),
        message: message.map(Into::into),
        at,
    };
    let told = inbox
        .cancel(&t1(), Canceler::Webhook("ada".into(), asked))
        .await?;
    Ok(told.message.expect("a message").to_string())
}

async fn view(inbox: &Inbox) -> TaskView {
    inbox
        .read(&t1(), &Window::ALL)
        .await
        .expect("a read")
        .expect("the task")
}
