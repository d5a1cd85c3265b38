//! All that the dashboard's first page shows, in one answer.

use std::collections::BTreeMap;

use jiff::{Timestamp, ToSpan};
use onit_actors::{
    journal::{Filter, Grouping, TaskRow, Totals},
    lifecycle::Approval,
    model::{Budget, Budgets, TaskState, day_of},
    monitor::{AgentStatus, Gate},
};
use serde::Serialize;

use super::{Operator, answers::TaskOverview};
use crate::{forge, service::Problem};

/// Of each list. Live tasks that are at work come first, so what is cut off is the back of the queue.
const ROWS: usize = 50;
const DAYS: i32 = 14;

#[derive(Serialize)]
pub struct Overview {
    now: Timestamp,
    is_shutting_down: bool,
    approvals: Vec<ShownApproval>,
    questions: Vec<TaskRow>,
    question_count: usize,
    agents: Vec<ShownAgent>,
    live: Vec<TaskOverview>,
    live_count: usize,
    callers: Vec<CallerToday>,
    days: Vec<Day>,
}

#[derive(Serialize)]
struct ShownApproval {
    #[serde(flatten)]
    approval: Approval,
    task: Option<TaskRow>,
}

#[derive(Serialize)]
struct ShownAgent {
    #[serde(flatten)]
    status: AgentStatus,
    outage_words: Option<String>,
    takes_messages: bool,
    forge: Option<forge::Status>,
}

#[derive(Serialize)]
struct CallerToday {
    caller: String,
    used: Totals,
    budget: Budget,
}

#[derive(Serialize)]
struct Day {
    day: String,
    used: Totals,
}

impl Operator {
    pub async fn overview(&self) -> Result<Overview, Problem> {
        let (monitor, journal, now) = (&self.gateway.monitor, &self.journal, Timestamp::now());
        let mut approvals = Vec::new();
        for approval in monitor.approvals() {
            let task = journal.find_task(approval.task_id.clone()).await?;
            approvals.push(ShownApproval { approval, task });
        }
        // A request that its caller is asked to decide shows as a question too.
        let state = TaskState::InputRequired;
        let shown_twice = approvals
            .iter()
            .flat_map(|shown| &shown.task)
            .filter(|task| task.state == state)
            .count();
        let mut questions = journal
            .list_tasks(
                Filter {
                    state: Some(state),
                    ..Filter::default()
                },
                ROWS,
            )
            .await?;
        questions.retain(|task| {
            approvals
                .iter()
                .all(|shown| shown.approval.task_id != task.task_id)
        });
        let mut live = Vec::new();
        for task in monitor.tasks(ROWS) {
            live.extend(
                journal
                    .find_task(task.task_id)
                    .await?
                    .map(|row| self.with_status(row)),
            );
        }
        Ok(Overview {
            now,
            is_shutting_down: monitor.gate() == Gate::Closed,
            approvals,
            questions,
            question_count: (journal.count_tasks(state).await? as usize)
                .saturating_sub(shown_twice),
            agents: monitor
                .agents()
                .into_iter()
                .map(|status| self.show_agent(status))
                .collect(),
            live,
            live_count: monitor.phases().values().sum(),
            callers: self.callers_today(now).await?,
            days: self.days(now).await?,
        })
    }

    fn show_agent(&self, status: AgentStatus) -> ShownAgent {
        let served = self.agents.get(&status.name);
        ShownAgent {
            outage_words: status.outage.map(|outage| outage.to_string()),
            takes_messages: served.as_ref().is_some_and(|it| it.rules.is_some()),
            forge: served.and_then(|it| Some(it.runner.forge.as_ref()?.status.lock().clone())),
            status,
        }
    }

    /// Each caller that has used anything or has a budget of its own.
    async fn callers_today(&self, now: Timestamp) -> Result<Vec<CallerToday>, Problem> {
        let budgets = self.agents.budgets();
        let named = budgets.0.keys().filter(|name| *name != Budgets::DEFAULT);
        let mut callers: BTreeMap<_, _> = named
            .map(|name| (name.clone(), Totals::default()))
            .collect();
        callers.extend(
            self.journal
                .usage(Grouping::Caller, day_of(now), None)
                .await?,
        );
        let row = |(caller, used): (String, _)| CallerToday {
            budget: budgets.of(&caller),
            caller,
            used,
        };
        Ok(callers.into_iter().map(row).collect())
    }

    async fn days(&self, now: Timestamp) -> Result<Vec<Day>, Problem> {
        let first = day_of(now).saturating_sub((DAYS - 1).days());
        let mut used = BTreeMap::from_iter(self.journal.usage(Grouping::Day, first, None).await?);
        let days = first
            .series(1.day())
            .take(DAYS as usize)
            .map(|day| day.to_string());
        Ok(days
            .map(|day| Day {
                used: used.remove(&day).unwrap_or_default(),
                day,
            })
            .collect())
    }
}
