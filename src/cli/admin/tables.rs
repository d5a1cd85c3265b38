//! The admin API's answers, laid out for reading.

use std::io::Write;

use jiff::Timestamp;
use onit_actors::{
    journal::Totals,
    lifecycle::{Approval, Note},
    model::{Intent, Kind, Role, Usage},
    monitor::AgentStatus,
};
use tabwriter::TabWriter;

use crate::{
    cli::terminal::{harmless, show_id},
    service::{
        callers::{ListedCaller, Source},
        operator::answers::{
            AgentList, Approvals, CallerList, DeliveryState, EndedPull, Live, MessageDetails,
            ShownEntry, ShownMessage, TaskOverview, TaskPage, TaskReport, TimelineEvent,
            UsageReport,
        },
    },
    {http::own::OwnTasks, service::operator::answers::OperatorList},
};

const TITLE_CHARS: usize = 48;
/// Of one message. `--json` has all of it.
const MESSAGE_LINES: usize = 12;

pub fn list(TaskPage { tasks, .. }: TaskPage) -> anyhow::Result<String> {
    if tasks.is_empty() {
        return Ok("There are no such tasks.".into());
    }
    // Whoever has only `[worker]` need not hear of agents.
    let has_agents = tasks.iter().any(|task| !task.row.agent.is_default());
    let who = |agent: &str, caller: &str| match has_agents {
        true => format!("{agent}\t{caller}"),
        false => caller.into(),
    };
    let line = |TaskOverview { row, actor }| {
        let title = cell(&row.title);
        let more = if title.chars().count() > TITLE_CHARS {
            "…"
        } else {
            ""
        };
        format!(
            "{}\t{}\t{}\t{}\t{}\t{title:.TITLE_CHARS$}{more}",
            show_id(row.task_id.as_str()),
            row.state,
            actor.map_or("-".into(), |live| cell(&live.activity)),
            who(&cell(row.agent.as_str()), &cell(&row.caller)),
            distance(row.created_at),
        )
    };
    let heading = format!("TASK\tSTATE\tNOW\t{}\tAGE\tREQUEST", who("AGENT", "CALLER"));
    table(&heading, tasks.into_iter().map(line))
}

pub fn task(task: TaskReport) -> anyhow::Result<String> {
    Ok(format!(
        "{}\n\nMessages (UTC)\n{}\n\nTimeline (UTC)\n{}",
        align(&facts(&task))?,
        align(&Vec::from_iter(task.messages.iter().map(message)))?,
        align(&Vec::from_iter(task.timeline.iter().map(entry)))?
    ))
}

/// Every line of a request is marked, so that none can pass for another request.
pub fn approvals(Approvals { approvals }: Approvals) -> String {
    if approvals.is_empty() {
        return "No request waits.".into();
    }
    let show = |approval: Approval| {
        format!(
            "{}  {}, for task {}. It lapses in {}\n  | {}",
            cell(approval.id.as_str()),
            cell(&approval.tool),
            show_id(approval.task_id.as_str()),
            distance(approval.expires_at),
            lines(&approval.request).join("\n  | ")
        )
    };
    Vec::from_iter(approvals.into_iter().map(show)).join("\n\n")
}

pub fn agents(AgentList { agents }: AgentList) -> anyhow::Result<String> {
    let row = |agent: AgentStatus| {
        let state = if agent.paused { "paused" } else { "active" };
        format!(
            "{}\t{state}\t{}\t{}",
            cell(agent.name.as_str()),
            agent.running,
            agent.queued
        )
    };
    table("AGENT\tSTATE\tRUNNING\tQUEUED", agents.into_iter().map(row))
}

pub fn callers(CallerList { callers }: CallerList) -> anyhow::Result<String> {
    if callers.is_empty() {
        return Ok("No caller has a token.".into());
    }
    let row = |caller: ListedCaller| {
        let issued = caller.issued_at.map_or("-".into(), |at| format!("{at:.0}"));
        let place = match caller.source {
            Source::Config => "config",
            Source::Journal => "journal",
            Source::TokenFile => "token file",
        };
        format!("{}\t{place}\t{issued}", cell(&caller.name))
    };
    table("CALLER\tKEPT IN\tISSUED", callers.into_iter().map(row))
}

pub fn operators(OperatorList { operators }: OperatorList) -> anyhow::Result<String> {
    if operators.is_empty() {
        return Ok("No operator has a name.".into());
    }
    let rows = operators.iter().map(|it| {
        format!(
            "{}\t{}\t{:.0}",
            cell(&it.name),
            if it.approver {
                "read and decide"
            } else {
                "do all"
            },
            it.issued_at
        )
    });
    table("OPERATOR\tMAY\tISSUED", rows)
}

pub fn own_tasks(OwnTasks { tasks, .. }: OwnTasks) -> anyhow::Result<String> {
    if tasks.is_empty() {
        return Ok("There are no such tasks.".into());
    }
    let rows = tasks.iter().map(|it| {
        let started = it.created_at.map_or("-".into(), |at| format!("{at:.0}"));
        format!(
            "{}\t{}\t{started}\t{:.TITLE_CHARS$}",
            show_id(it.id.as_str()),
            it.state,
            cell(&it.title)
        )
    });
    table("TASK\tSTATE\tSTARTED\tREQUEST", rows)
}

pub fn usage_by(
    UsageReport {
        since,
        usage,
        pull_requests,
    }: UsageReport,
    by: &str,
) -> anyhow::Result<String> {
    if usage.is_empty() && pull_requests.is_empty() {
        return Ok(format!("Nothing was used since {since}."));
    }
    let line = |name: String, rows: &[&Totals]| {
        let sum = |field: fn(&Totals) -> u64| rows.iter().map(|row| field(row)).sum::<u64>();
        let cost = rows
            .iter()
            .filter_map(|row| row.cost_usd)
            .reduce(|a, b| a + b);
        let cost = match (cost, sum(|row| row.unpriced_tokens)) {
            (None, _) => "unknown".into(),
            (Some(usd), tokens) => partial_cost(usd, tokens),
        };
        format!(
            "{name}\t{}\t{}\t{}\t{cost}",
            sum(|row| row.tasks),
            sum(|row| row.input_tokens),
            sum(|row| row.output_tokens)
        )
    };
    let each = usage.iter().map(|row| {
        line(
            row.group.values().map(|name| cell(name)).collect(),
            &[&row.totals],
        )
    });
    let all = line(
        format!("(all since {since})"),
        &Vec::from_iter(usage.iter().map(|row| &row.totals)),
    );
    let totals = table(
        &format!("{}\tTASKS\tINPUT\tOUTPUT\tCOST", by.to_uppercase()),
        each.chain([all]),
    )?;
    if pull_requests.is_empty() {
        return Ok(totals);
    }
    Ok(format!("{totals}\n\n{}", ended_pulls(&pull_requests)?))
}

fn ended_pulls(pulls: &[EndedPull]) -> anyhow::Result<String> {
    let row = |EndedPull {
                   url,
                   caller,
                   ending,
                   ..
               }: &EndedPull| {
        let cost = ending.cost_usd.map_or("unknown".into(), |usd| {
            partial_cost(usd, ending.unpriced_tokens)
        });
        format!(
            "{}\t{}\t{}\t{}\t{cost}",
            cell(url),
            if ending.merged { "merged" } else { "closed" },
            cell(caller),
            ending.tokens
        )
    };
    let (rows, merged) = (
        table(
            "PULL REQUEST\tEND\tCALLER\tTOKENS\tCOST",
            pulls.iter().map(row),
        )?,
        pulls.iter().filter(|it| it.ending.merged).count(),
    );
    Ok(format!("{rows}\n{merged} of {} were merged.", pulls.len()))
}

fn message(message: &ShownMessage) -> String {
    let mut lines = lines(message.text.start());
    if lines.len() > MESSAGE_LINES {
        let left_out = lines.drain(MESSAGE_LINES..).count();
        lines.push(format!("({left_out} more lines: --json shows them)"));
    }
    if message.role == Role::Worker && !message.files.is_empty() {
        let names = Vec::from_iter(message.files.iter().map(|file| cell(&file.name)));
        lines.push(format!("(with {})", names.join(", ")));
    }
    format!(
        "{}\t{}\t{}",
        clock(message.at),
        speaker(&message.details),
        lines.join("\n\t\t")
    )
}

fn speaker(details: &MessageDetails) -> String {
    let (kind, delivery) = match details {
        MessageDetails::Request { sender, .. } => {
            return cell(sender.as_deref().unwrap_or("caller"));
        }
        MessageDetails::Reply { kind, delivery, .. } => (kind, delivery),
    };
    let kind = match kind {
        Kind::Receipt => "receipt",
        Kind::Update => "update",
        Kind::EarlierAnswer => "earlier answer",
        Kind::Outcome(Intent::Complete) => "result",
        Kind::Outcome(Intent::AskCaller) | Kind::ApprovalRequest => "question",
        Kind::Outcome(Intent::Fail) => "failure",
    };
    match delivery {
        DeliveryState::Delivered => kind.into(),
        DeliveryState::Pending => format!("{kind} (pending)"),
        DeliveryState::Dropped => format!("{kind} (dropped)"),
    }
}

fn entry(entry: &ShownEntry) -> String {
    let mut text = vec![cell(&entry.description)];
    if let TimelineEvent::Note(
        Note::Ended { detail: more, .. }
        | Note::WrapUpDelayed { detail: more }
        | Note::SentBack { detail: more }
        | Note::Checked { detail: more, .. }
        | Note::WrapUpFailed { detail: more }
        | Note::Asked { request: more, .. },
    ) = &entry.event
    {
        text.extend(lines(more));
    }
    format!("{}\t{}", clock(entry.at), text.join("\n\t  "))
}

fn facts(task: &TaskReport) -> Vec<String> {
    let TaskOverview { row, actor } = &task.overview;
    let mut facts = vec![
        ("Task", Some(show_id(row.task_id.as_str()))),
        ("Context", Some(show_id(row.context_id.as_str()))),
        (
            "Agent",
            (!row.agent.is_default()).then(|| row.agent.to_string()),
        ),
        ("Caller", Some(row.caller.clone())),
        ("Created", Some(format!("{:.0}", row.created_at))),
        ("State", Some(row.state.to_string())),
    ];
    if let Some(Live {
        status,
        waiting_for,
        activity,
    }) = actor
    {
        let soon = |at| format!("{} UTC, in {}", clock(at), distance(at));
        let until = if status.until == status.retry_at {
            "Next try"
        } else {
            "Until"
        };
        facts.extend([
            ("Now", Some(activity.clone())),
            ("Waiting for", Some(waiting_for.clone())),
            (until, status.until.map(soon)),
            ("Next update", status.next_update_at.map(soon)),
        ]);
    }
    facts.extend([
        (
            "Tools",
            Some(Vec::from_iter(task.tools.iter().map(String::as_str)).join(", ")),
        ),
        (
            "Conversation",
            task.conversation_id.as_ref().map(ToString::to_string),
        ),
        ("Folder", task.folder.clone()),
        ("Branch", task.branch.clone()),
        ("Usage", task.usage.map(usage)),
    ]);
    let row = |(name, fact): (_, Option<String>)| {
        Some(format!(
            "{name}\t{}",
            cell(&fact.filter(|fact| !fact.is_empty())?)
        ))
    };
    facts.into_iter().filter_map(row).collect()
}

fn usage(
    Usage {
        input_tokens,
        output_tokens,
        cost_usd,
        unpriced_tokens,
        ..
    }: Usage,
) -> String {
    let cost = cost_usd
        .map(|usd| format!(", {}", partial_cost(usd, unpriced_tokens)))
        .unwrap_or_default();
    format!("{input_tokens} input and {output_tokens} output tokens{cost}")
}

fn partial_cost(usd: f64, unpriced_tokens: u64) -> String {
    match unpriced_tokens {
        0 => format!("${usd:.4}"),
        tokens => format!("${usd:.4}, and unknown for {tokens} tokens"),
    }
}

/// No text can add a column or command the terminal.
fn lines(text: &str) -> Vec<String> {
    harmless(text)
        .replace('\t', "    ")
        .lines()
        .map(Into::into)
        .collect()
}

fn cell(text: &str) -> String {
    lines(text).join(" ")
}

fn clock(at: Timestamp) -> String {
    at.strftime("%H:%M:%S").to_string()
}

/// How far a time is from now, as in `3m 20s`.
fn distance(at: Timestamp) -> String {
    let seconds = at.duration_until(Timestamp::now()).as_secs().abs();
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

fn table(heading: &str, rows: impl Iterator<Item = String>) -> anyhow::Result<String> {
    align(&[heading.into()].into_iter().chain(rows).collect::<Vec<_>>())
}

fn align(rows: &[String]) -> anyhow::Result<String> {
    let mut table = TabWriter::new(Vec::new());
    table.write_all(rows.join("\n").as_bytes())?;
    Ok(String::from_utf8(table.into_inner()?)?)
}
