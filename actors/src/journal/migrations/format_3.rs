//! Format 3 has states in a record where format 2 had flags. This works on JSON alone, so that it
//! holds whatever becomes of the lifecycle's types.

use rusqlite::{OptionalExtension, Transaction, params};
use rusqlite_migration::HookResult;
use serde_json::{Map, Value, json};

/// A record with none of these, as most finished ones are, reads the same in both formats.
const SIGNS: &str = r#"instr(record, '"is_running":true') OR instr(record, '"stage":"a')
    OR instr(record, '"was_given"') OR instr(record, '"parks_until"') OR instr(record, '"attempt"')
    OR instr(record, '"delegations"') OR instr(record, '"question"') OR instr(record, '"wrap_up"')"#;

type Object = Map<String, Value>;

/// They are rewritten one at a time, to bound the memory.
pub fn reshape_records(db: &Transaction<'_>) -> HookResult {
    for table in ["tasks", "stubs"] {
        let ids: Vec<String> = db
            .prepare(&format!("SELECT id FROM {table} WHERE {SIGNS}"))?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let mut select = db.prepare(&format!("SELECT record FROM {table} WHERE id = ?"))?;
        let mut update = db.prepare(&format!("UPDATE {table} SET record = ? WHERE id = ?"))?;
        for id in ids {
            let parsed = select.query_row([&id], |row| {
                Ok(serde_json::from_slice(row.get_ref(0)?.as_bytes()?))
            })?;
            // A damaged row stays as it is, and costs only its own task.
            if let Ok(mut record) = parsed {
                reshape(db, &id, &mut record)?;
                update.execute(params![Value::Object(record), id])?;
            }
        }
    }
    db.execute("DELETE FROM attachments WHERE name LIKE 'handover/%'", [])?;
    Ok(())
}

fn reshape(db: &Transaction<'_>, id: &str, record: &mut Object) -> rusqlite::Result<()> {
    for generation in items(record, "generations") {
        // Format 1 kept only this of an attempt. A crash has cut that one off.
        if take(generation, "is_running") == true {
            let note = json!({ "event": "interrupted", "attempt": generation.get("attempts") });
            db.execute(
                "INSERT INTO timeline (task, at, note) SELECT key, updated_at, ? FROM tasks WHERE id = ?",
                params![note, id],
            )?;
        }
        reshape_generation(generation);
    }
    for delegation in items(record, "delegations") {
        let unsent = take(delegation, "unsent");
        let handover = db
            .query_row(
                "SELECT json_set(value -> 'commits', '$.diff', value ->> 'diff') FROM attachments
                 JOIN tasks ON key = task WHERE id = ? AND name = 'handover/' || ? AND json_valid(value)",
                params![id, unsent["message"].as_str()],
                |row| row.get(0),
            )
            .optional()?;
        reshape_delegation(delegation, &unsent, handover);
    }
    reshape_question(record);
    if let Some(Value::Object(attempt)) = record.get_mut("attempt") {
        rename(attempt, "told", "results_seen");
        rename(attempt, "complaints", "diagnostics_logged");
        if let Some(Value::Object(state)) = attempt.get_mut("state") {
            rename(state, "starting", "running");
        }
    }
    if let Some(wrap_up) = record.remove("wrap_up") {
        let pending = take_back_outcome(record, &wrap_up["outcome"]);
        record.insert("wrap_up".into(), json!({ "pending": pending }));
    }
    Ok(())
}

/// Format 2 fenced an outcome at once, and held it in the outbox. Now its generation stays open.
fn take_back_outcome(record: &mut Object, serial: &Value) -> Option<Value> {
    let outbox = record.get_mut("outbox")?.as_array_mut()?;
    let held = outbox.remove(outbox.iter().position(|it| it["serial"] == *serial)?);
    let message = &held["answers"];
    if items(record, "generations").last()?.get("message") == Some(message) {
        record.insert("outcome".into(), Value::Null);
    }
    let generation = items(record, "generations").find(|it| it.get("message") == Some(message))?;
    generation.insert("stage".into(), "ready".into());
    let artifacts = held.get("artifacts").cloned().unwrap_or(json!([]));
    Some(
        json!({ "message": message, "outcome": { "intent": held["kind"], "text": held["text"], "artifacts": artifacts } }),
    )
}

fn reshape_generation(generation: &mut Object) {
    rename(generation, "was_given", "maybe_delivered");
    let parks_until = take(generation, "parks_until");
    if let Some(stage) = generation.get_mut("stage")
        && let Some(name @ ("admitted" | "acknowledging")) = stage.as_str()
    {
        *stage = json!({ name: { "parks_until": parks_until } });
    }
}

fn reshape_delegation(delegation: &mut Object, unsent: &Value, handover: Option<Value>) {
    rename(delegation, "asked", "last_question_id");
    rename(delegation, "said", "last_text");
    let [shown, by, refusal] = ["state", "cancel_by", "refusal"].map(|name| take(delegation, name));
    let message = json!({ "id": unsent["message"], "text": unsent["text"], "handover": handover });
    let unsent = unsent
        .is_object()
        .then(|| json!({ "message": message, "may_have_arrived": unsent["may_have_arrived"] }));
    let state = match shown.as_str() {
        _ if !by.is_null() => json!({ "canceling": { "by": by, "unsent": unsent } }),
        _ if unsent.is_some() => json!({ "sending": unsent }),
        Some("submitted" | "working") => json!({ "awaited": { "refusal": refusal } }),
        Some("input_required" | "auth_required") => json!({ "asking": shown }),
        _ => json!({ "ended": shown }),
    };
    delegation.insert("state".into(), state);
}

fn reshape_question(record: &mut Object) {
    let Some(old) = record.remove("question") else {
        return;
    };
    let waiting = record
        .get("attempt")
        .and_then(|it| it.pointer("/state/awaiting_approval/request/id"));
    let question = match waiting == Some(&old["approval"]) {
        true => {
            json!({ "open": { "digest": old["digest"], "follows_another": old["follows_another"] } })
        }
        false => json!("lapsed"),
    };
    record.insert("question".into(), question);
    set_in_outbox(record, &old["serial"], "kind", "approval".into());
}

fn set_in_outbox(record: &mut Object, serial: &Value, field: &str, value: Value) {
    if let Some(message) = items(record, "outbox").find(|it| it.get("serial") == Some(serial)) {
        message.insert(field.into(), value);
    }
}

fn items<'o>(object: &'o mut Object, name: &str) -> impl Iterator<Item = &'o mut Object> {
    let list = object.get_mut(name).and_then(Value::as_array_mut);
    list.into_iter().flatten().filter_map(Value::as_object_mut)
}

fn take(object: &mut Object, name: &str) -> Value {
    object.remove(name).unwrap_or_default()
}

fn rename(object: &mut Object, old: &str, new: &str) {
    if let Some(value) = object.remove(old) {
        object.insert(new.into(), value);
    }
}
