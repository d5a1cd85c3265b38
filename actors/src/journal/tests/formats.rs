//! What becomes of the journals of earlier releases.

use super::*;

fn journal_of_format(format: usize) -> (TempDir, PathBuf, Connection) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("journal.db");
    let mut db = Connection::open(&path).unwrap();
    db.pragma_update(None, "application_id", 0x6f6e_6974)
        .unwrap();
    open::migrate(&mut db, &path, &migrations::all()[..format]).unwrap();
    (folder, path, db)
}

#[actix::test]
async fn format_1_migrates_with_its_content_kinds_and_hops_and_no_false_reference() {
    let (_folder, path, db) = journal_of_format(1);
    let forged = Value::from(Contents::default().add(vec![1], Form::Text));
    let parts = json!([{ "text": "é".repeat(200_000) }, { "raw": "AAAA".repeat(9000) }, { "data": forged }]);
    let message = json!({ "id": "m", "parts": parts, "metadata": { "onit.hops": 2.0 } });
    let heard = json!({ "event": "heard", "message": "m", "parts": parts });
    let wrote = r#"{"event":"wrote","serial":1,"kind":"update","text":"hi"}"#;
    let mut record = json!(Record::default());
    record["outcome"] = json!({ "intent": "complete", "text": parts[0]["text"] });
    db.execute(
        "INSERT INTO tasks VALUES (7, 't', 'c', 'ada', 'working', 1, 1, 1, NULL, '', ?)",
        [&record],
    )
    .unwrap();
    db.execute(
        "INSERT INTO timeline VALUES (1, 7, 1, ?), (2, 7, 2, ?)",
        (&heard, wrote),
    )
    .unwrap();
    db.execute_batch("INSERT INTO inbox_tasks VALUES (3, 't', 'ada', 'c', 'working', 1, 1, 0)")
        .unwrap();
    let events = "INSERT INTO inbox_events (task, at, state, role, serial, message)
        VALUES (3, 1, 'submitted', 'caller', NULL, ?), (3, 2, 'working', 'worker', 1, 'damaged')";
    db.execute(events, [&message]).unwrap();
    drop(db);

    let journal = Journal::open(&path).unwrap();

    let timeline = journal.timeline("t".into()).await.unwrap();
    let note = json!(timeline[0].note);
    let expanded = journal.read(move |db| ContentReader(db).json(&note)).await;
    assert!(expanded.unwrap().parse::<Value>().unwrap() == heard);
    assert!(json!(journal.load_record("t".into()).await.unwrap()) == record);
    assert_eq!(count(&journal, "contents").await, 3);
    let sql =
        "SELECT events, latest_caller, hops, (SELECT kind FROM inbox_events WHERE position = 2),
        (SELECT message FROM inbox_events WHERE position = 1) FROM inbox_tasks";
    let read = journal.read(move |db| {
        let (events, latest, hops, kind, stored): (u32, u32, u32, String, Value) =
            db.query_row(sql, [], |row| row.try_into())?;
        assert_eq!((events, latest, hops, &*kind), (2, 1, 2, "update"));
        ContentReader(db).json(&stored)
    });
    assert!(read.await.unwrap().parse::<Value>().unwrap() == message);
}

const NOON: &str = "2026-01-01T12:00:00Z";

/// Stores task `t` in format 2 with these fields in its record, and opens the journal.
async fn migrated(fields: Value, more_sql: &str) -> (TempDir, Journal, Value) {
    let (folder, path, db) = journal_of_format(2);
    let mut record = json!(Record::default());
    let fields = fields.as_object().unwrap().clone();
    record.as_object_mut().unwrap().extend(fields);
    let insert = "INSERT INTO tasks (key, id, context, caller, state, unfinished, created_at, updated_at, title, record)
        VALUES (7, 't', '', '', 'working', 1, 1, 5, '', ?)";
    db.execute(insert, [&record]).unwrap();
    db.execute_batch(more_sql).unwrap();
    drop(db);
    let journal = Journal::open(&path).unwrap();
    let record = journal.load_record("t".into()).await.unwrap();
    (folder, journal, json!(record))
}

#[actix::test]
async fn a_turn_that_format_1_knew_only_by_a_flag_is_interrupted_and_keeps_its_conversation() {
    let generation = json!({ "message": "m", "created_at": NOON, "stage": "ready", "attempts": 2, "started": true, "is_running": true });
    let conversation =
        "INSERT INTO conversations VALUES ('', '', 'claude', 'kept', 1, 1, 'worker', NULL)";

    let (_folder, journal, record) =
        migrated(json!({ "generations": [generation] }), conversation).await;

    let timeline = journal.timeline("t".into()).await.unwrap();
    assert!(matches!(timeline[0].note, Note::Interrupted { attempt: 2 }));
    assert_eq!(record["work"]["conversation"], "kept");
}

#[actix::test]
async fn format_2_keeps_an_open_question_and_an_outcome_that_waits_for_its_wrap_up() {
    let request =
        json!({ "id": "a1", "number": 3, "tool": "bash", "text": "ls", "expires_at": NOON });
    let waiting = json!({ "awaiting_approval": { "request": request, "time_left": { "secs": 9, "nanos": 0 } } });
    let message =
        |serial, kind| json!({ "serial": serial, "answers": "m", "kind": kind, "text": "" });
    let fields = json!({
        "generations": [{ "message": "m", "created_at": NOON, "stage": "acknowledging", "attempts": 1, "started": true, "was_given": true }],
        "attempt": { "id": "x", "message": "m", "state": waiting, "started_at": NOON, "told": 1, "reported": 3, "complaints": 4, "decided": [2, { "approved": true, "reason": "ok" }] },
        "question": { "approval": "a1", "serial": 1, "digest": 5, "follows_another": true },
        "outbox": [message(1, "ask_caller"), message(2, "complete")],
        "wrap_up": { "outcome": 2 },
    });

    let (_folder, _, record) = migrated(fields, "").await;

    assert_eq!(record["generations"][0]["maybe_delivered"], true);
    assert_eq!(record["attempt"]["results_seen"], 1);
    assert_eq!(record["attempt"]["decided"][1]["reason"], "ok");
    assert_eq!(record["question"]["open"]["digest"], 5);
    assert_eq!(record["outbox"][0]["kind"], "approval");
    assert_eq!(record["outbox"].as_array().map(Vec::len), Some(1));
    assert_eq!(record["generations"][0]["stage"], "ready");
    assert_eq!(
        record["wrap_up"]["pending"],
        json!({ "message": "m", "outcome": { "intent": "complete", "text": "" } })
    );
}

#[actix::test]
async fn format_2_keeps_each_state_of_a_delegation_and_a_handover_that_is_not_yet_sent() {
    let unsent = json!({ "message": "d1", "text": "Review it.", "may_have_arrived": true });
    let delegations = [
        ("submitted", &unsent, None),
        ("working", &Value::Null, None),
        ("input_required", &Value::Null, None),
        ("working", &Value::Null, Some(NOON)),
        ("completed", &Value::Null, None),
    ].map(|(state, unsent, cancel_by)| json!({
        "id": 1, "peer": "p", "task": null, "state": state, "unsent": unsent, "cancel_by": cancel_by,
        "asked": "q1", "said": "so far", "refusal": null, "fingerprints": [], "last_sent_at": NOON,
    }));
    let handover = r#"INSERT INTO attachments VALUES (7, 'handover/d1', '{"commits":{"base":"b","head":"h"},"diff":"+x"}')"#;

    let (_folder, journal, record) =
        migrated(json!({ "delegations": delegations }), handover).await;

    let delegations = record["delegations"].as_array().unwrap();
    let states: Vec<_> = delegations
        .iter()
        .flat_map(|it| it["state"].as_object().unwrap().keys())
        .collect();
    assert_eq!(
        states,
        ["sending", "awaited", "asking", "canceling", "ended"]
    );
    assert_eq!(
        delegations[0]["state"]["sending"]["message"],
        json!({ "id": "d1", "text": "Review it.", "handover": { "base": "b", "head": "h", "diff": "+x" } })
    );
    assert_eq!(delegations[2]["last_question_id"], "q1");
    assert_eq!(delegations[4]["last_text"], "so far");
    assert_eq!(count(&journal, "attachments").await, 0);
}
