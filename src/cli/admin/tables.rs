//! The admin API's answers, laid out for reading.

use std::io::Write;

use jiff::Timestamp;
use onit_actors::model::AgentName;
use serde_json::Value;
use tabwriter::TabWriter;

use crate::cli::terminal::{harmless, show_id};

const TITLE_CHARS: usize = 48;
/// Of one message. `--json` has all of it.
const MESSAGE_LINES: usize = 12;

pub fn list(page: &Value) -> anyhow::Result<String> {
    let has_agents = items(&page["tasks"]).any(|it| named_agent(it).is_some());
    let with_agent = |agent: &str, rest: &str| match has_agents {
        true => format!("{agent}\t{rest}"),
        false => rest.into(),
    };
    let mut rows = vec![format!(
        "TASK\tSTATE\tNOW\t{}\tAGE\tREQUEST",
        with_agent("AGENT", "CALLER")
    )];
    for task in items(&page["tasks"]) {
        let phase = task["actor"]["activity"].as_str().unwrap_or("-").to_owned();
        let title = cell(&task["title"]);
        let more = if title.chars().count() > TITLE_CHARS {
            "…"
        } else {
            ""
        };
        let title = format!("{title:.TITLE_CHARS$}{more}");
        let age = distance(&task["created_at"]);
        rows.push(
            [
                id(&task["task_id"]),
                cell(&task["state"]),
                phase,
                with_agent(&cell(&task["agent"]), &cell(&task["caller"])),
                age,
                title,
            ]
            .join("\t"),
        );
    }
    if rows.len() == 1 {
        return Ok("There are no such tasks.".into());
    }
    align(&rows)
}

pub fn task(task: &Value) -> anyhow::Result<String> {
    let mut messages = Vec::new();
    for message in items(&task["messages"]) {
        let speaker = cell(
            message
                .get("kind")
                .or(message.get("sender"))
                .unwrap_or(&message["role"]),
        );
        let mut speaker = match &*speaker {
            "complete" => "result".into(),
            "ask_caller" => "question".into(),
            "fail" => "failure".into(),
            other => other.replace('_', " "),
        };
        if message.get("delivery").is_some_and(|it| it != "delivered") {
            speaker += &format!(" ({})", cell(&message["delivery"]));
        }
        let mut lines = lines(&message["text"]);
        let names: Vec<_> = items(&message["files"])
            .map(|it| cell(&it["name"]))
            .collect();
        if lines.len() > MESSAGE_LINES {
            let left_out = lines.drain(MESSAGE_LINES..).count();
            lines.push(format!("({left_out} more lines: --json shows them)"));
        }
        if message["role"] == "worker" && !names.is_empty() {
            lines.push(format!("(with {})", names.join(", ")));
        }
        messages.push(format!(
            "{}\t{speaker}\t{}",
            clock(&message["at"]),
            lines.join("\n\t\t")
        ));
    }
    let timeline = items(&task["timeline"]).map(|entry| {
        let text = [
            vec![cell(&entry["description"])],
            lines(&entry["detail"]),
            lines(&entry["request"]),
        ]
        .concat();
        format!("{}\t{}", clock(&entry["at"]), text.join("\n\t  "))
    });
    Ok(format!(
        "{}\n\nMessages (UTC)\n{}\n\nTimeline (UTC)\n{}",
        align(&facts(task))?,
        align(&messages)?,
        align(&timeline.collect::<Vec<_>>())?
    ))
}

/// Every line of a request is marked, so that none can pass for another request.
pub fn approvals(waiting: &Value) -> String {
    let show = |approval: &Value| {
        format!(
            "{}  {}, for task {}. It lapses in {}\n  | {}",
            cell(&approval["id"]),
            cell(&approval["tool"]),
            id(&approval["task_id"]),
            distance(&approval["expires_at"]),
            lines(&approval["request"]).join("\n  | ")
        )
    };
    let shown: Vec<_> = items(&waiting["approvals"]).map(show).collect();
    if shown.is_empty() {
        return "No request waits.".into();
    }
    shown.join("\n\n")
}

pub fn agents(answer: &Value) -> anyhow::Result<String> {
    let row = |agent: &Value| {
        let state = if agent["paused"] == true {
            "paused"
        } else {
            "active"
        };
        format!(
            "{}\t{state}\t{}\t{}",
            cell(&agent["name"]),
            agent["running"],
            agent["queued"]
        )
    };
    table(
        "AGENT\tSTATE\tRUNNING\tQUEUED",
        items(&answer["agents"]).map(row),
    )
}

pub fn callers(answer: &Value) -> anyhow::Result<String> {
    let row = |caller: &Value| {
        let issued = time(&caller["issued_at"]).map_or("-".into(), |at| format!("{at:.0}"));
        format!(
            "{}\t{}\t{issued}",
            cell(&caller["name"]),
            cell(&caller["source"]).replace('_', " ")
        )
    };
    match items(&answer["callers"]).next() {
        None => Ok("No caller has a token.".into()),
        Some(_) => table(
            "CALLER\tKEPT IN\tISSUED",
            items(&answer["callers"]).map(row),
        ),
    }
}

pub fn usage_by(answer: &Value, by: &str) -> anyhow::Result<String> {
    let line = |name: String, rows: &[&Value]| {
        let sum = |field: &str| rows.iter().filter_map(|it| it[field].as_u64()).sum::<u64>();
        let cost = rows
            .iter()
            .filter_map(|it| it["cost_usd"].as_f64())
            .reduce(|a, b| a + b);
        let cost = match (cost, sum("unpriced_tokens")) {
            (None, _) => "unknown".into(),
            (Some(usd), 0) => format!("${usd:.4}"),
            (Some(usd), tokens) => format!("${usd:.4}, and unknown for {tokens} tokens"),
        };
        format!(
            "{name}\t{}\t{}\t{}\t{cost}",
            sum("tasks"),
            sum("input_tokens"),
            sum("output_tokens")
        )
    };
    let (rows, since): (Vec<_>, _) = (items(&answer["usage"]).collect(), cell(&answer["since"]));
    if rows.is_empty() {
        return Ok(format!("Nothing was used since {since}."));
    }
    let each = rows.iter().map(|row| line(cell(&row[by]), &[row]));
    let heading = format!("{}\tTASKS\tINPUT\tOUTPUT\tCOST", by.to_uppercase());
    table(
        &heading,
        each.chain([line(format!("(all since {since})"), &rows)]),
    )
}

pub fn texts(list: &Value) -> Vec<String> {
    items(list).map(cell).collect()
}

/// Whoever has only `[worker]` need not hear of agents.
fn named_agent(task: &Value) -> Option<String> {
    task["agent"]
        .as_str()
        .filter(|it| !AgentName::from(*it).is_default())
        .map(|_| cell(&task["agent"]))
}

fn table(heading: &str, rows: impl Iterator<Item = String>) -> anyhow::Result<String> {
    align(&[heading.into()].into_iter().chain(rows).collect::<Vec<_>>())
}

fn usage(usage: &Value) -> Option<String> {
    let (input, output) = (usage["input_tokens"].as_u64()?, &usage["output_tokens"]);
    let cost = usage["cost_usd"].as_f64().map(|usd| format!(", ${usd:.4}"));
    Some(format!(
        "{input} input and {output} output tokens{}",
        cost.unwrap_or_default()
    ))
}

fn facts(task: &Value) -> Vec<String> {
    let actor = &task["actor"];
    let soon = |time: &Value| {
        time.as_str()
            .map(|_| format!("{} UTC, in {}", clock(time), distance(time)))
    };
    let known = |value: &Value| Some(cell(value));
    let tools = texts(&task["tools"]);
    let facts = [
        ("Task", Some(id(&task["task_id"]))),
        ("Context", Some(id(&task["context_id"]))),
        ("Agent", named_agent(task)),
        ("Caller", known(&task["caller"])),
        (
            "Created",
            time(&task["created_at"]).map(|at| format!("{at:.0}")),
        ),
        ("State", known(&task["state"])),
        ("Now", known(&actor["activity"])),
        ("Waiting for", known(&actor["waiting_for"])),
        (
            if actor["until"] == actor["retry_at"] {
                "Next try"
            } else {
                "Until"
            },
            soon(&actor["until"]),
        ),
        ("Next update", soon(&actor["next_update_at"])),
        ("Tools", Some(tools.join(", "))),
        ("Conversation", known(&task["conversation_id"])),
        ("Folder", known(&task["folder"])),
        ("Branch", known(&task["branch"])),
        ("Usage", usage(&task["usage"])),
    ];
    let row = |(name, fact): (&str, Option<String>)| {
        Some(format!("{name}\t{}", fact.filter(|it| !it.is_empty())?))
    };
    facts.into_iter().filter_map(row).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// No text can add a column or command the terminal.
fn lines(text: &Value) -> Vec<String> {
    let text = harmless(text.as_str().unwrap_or_default()).replace('\t', "    ");
    text.lines().map(Into::into).collect()
}

fn cell(text: &Value) -> String {
    lines(text).join(" ")
}

fn id(value: &Value) -> String {
    show_id(value.as_str().unwrap_or_default())
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn clock(value: &Value) -> String {
    time(value).map_or_else(String::new, |at| at.strftime("%H:%M:%S").to_string())
}

/// How far a time is from now, as in `3m 20s`.
fn distance(value: &Value) -> String {
    let seconds = time(value).map_or(0, |at| at.duration_until(Timestamp::now()).as_secs().abs());
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

fn align(rows: &[String]) -> anyhow::Result<String> {
    let mut table = TabWriter::new(Vec::new());
    table.write_all(rows.join("\n").as_bytes())?;
    Ok(String::from_utf8(table.into_inner()?)?)
}
