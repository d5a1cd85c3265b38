//! All that the dashboard's first page shows, in one answer.

use std::collections::BTreeMap;

use actix_web::web::{Data, Json};
use jiff::{Timestamp, ToSpan};
use onit_actors::{
    journal::{Grouping, Search, Totals},
    model::TaskState,
    supervisor::{AgentStatus, Gate, day_of},
};
use serde_json::{Value, json};

use super::Admin;
use crate::http::{Authenticated, Problem};

/// Of each list. Live tasks that are at work come first, so what is cut off is the back of the queue.
const ROWS: u32 = 50;
const DAYS: i32 = 14;

pub async fn show(_: Authenticated, admin: Data<Admin>) -> Result<Json<Value>, Problem> {
    let (gateway, journal, now) = (&admin.gateway, &admin.journal, Timestamp::now());
    let (waiting, mut approvals) = (gateway.approvals(), Vec::new());
    let mut questions_left_out = 0;
    for approval in &waiting {
        let task = journal.find_task(approval.task_id.clone()).await?;
        // A request that its caller is asked to decide shows as a question too.
        questions_left_out += u32::from(
            task.as_ref()
                .is_some_and(|it| it.summary.state == TaskState::InputRequired),
        );
        let mut shown = json!(approval);
        shown["task"] = json!(task);
        approvals.push(shown);
    }
    let mut search = Search::default();
    search.filter.state = Some(TaskState::InputRequired);
    let mut questions = journal.search_tasks(search, ROWS).await?;
    questions.retain(|task| waiting.iter().all(|it| it.task_id != task.summary.task_id));
    let question_count = journal
        .count_tasks(TaskState::InputRequired)
        .await?
        .saturating_sub(questions_left_out);
    let mut live = Vec::new();
    for task in gateway.live_tasks(ROWS as usize) {
        live.extend(
            journal
                .find_task(task.status.task_id)
                .await?
                .map(|it| admin.overview(it)),
        );
    }
    Ok(Json(json!({
    "now": now,
    "is_shutting_down": gateway.status().gate == Gate::Closed,
    "approvals": approvals,
    "questions": questions,
    "question_count": question_count,
    "agents": gateway.agents().into_iter().map(|it| agent(&admin, it)).collect::<Value>(),
    "live": live,
    "live_count": gateway.phases().values().sum::<usize>(),
    "callers": spending(&admin, now).await?,
    "days": days(&admin, now).await?,
    })))
}

fn agent(admin: &Admin, status: AgentStatus) -> Value {
    let mut shown = json!(status);
    shown["outage_words"] = status.outage.map(|it| it.to_string()).into();
    shown["takes_messages"] = admin
        .agents
        .get(&status.name)
        .is_some_and(|it| it.rules.is_some())
        .into();
    shown
}

/// Today's, of each caller that has used anything or has a budget of its own.
async fn spending(admin: &Admin, now: Timestamp) -> Result<Value, Problem> {
    let budgets = admin.gateway.ledger().budgets();
    let mut callers: BTreeMap<_, _> = budgets
        .named
        .keys()
        .map(|name| (name.clone(), Totals::default()))
        .collect();
    callers.extend(admin.journal.usage(Grouping::Caller, day_of(now)).await?);
    let row = |(caller, used): (String, Totals)| {
        let budget = budgets.of(&caller);
        json!({ "caller": caller, "used": used, "budget": { "tasks": budget.tasks, "tokens": budget.tokens, "dollars": budget.dollars } })
    };
    Ok(callers.into_iter().map(row).collect())
}

async fn days(admin: &Admin, now: Timestamp) -> Result<Value, Problem> {
    let first = day_of(now).saturating_sub((DAYS - 1).days());
    let mut used: BTreeMap<_, _> = admin
        .journal
        .usage(Grouping::Day, first)
        .await?
        .into_iter()
        .collect();
    let days = first
        .series(1.day())
        .take(DAYS as usize)
        .map(|it| it.to_string());
    Ok(days
        .map(|day| json!({ "used": used.remove(&day).unwrap_or_default(), "day": day }))
        .collect())
}
