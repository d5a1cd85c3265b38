//! The two agents, and what the operator does: pause one, or reload the budgets.

use std::time::Duration;

use onit_actors::model::*;

use crate::{Judged, budgets::Limits, world::World};

/// The first letter of a task's id tells its agent.
pub const TASK_PREFIXES: [char; 2] = ['t', 'u'];
pub const CALLERS: [&str; 2] = ["caller0", "caller1"];

pub fn agent_of(task: &TaskId) -> usize {
    usize::from(task.as_str().starts_with(TASK_PREFIXES[1]))
}

pub fn name_of(agent: usize) -> AgentName {
    ["worker", "reviewer"][agent].into()
}

/// The first caller's budget has its name, and the second has the default.
pub fn budgets_of(limits: [Limits; 2]) -> Budgets {
    let budgets = limits.map(|[tasks, tokens, cents]| Budget {
        tasks: tasks.map(i64::cast_unsigned),
        tokens: tokens.map(i64::cast_unsigned),
        dollars: cents.map(|it| Dollars(it as f64 / 100.0)),
    });
    Budgets(
        [CALLERS[0], Budgets::DEFAULT]
            .map(Into::into)
            .into_iter()
            .zip(budgets)
            .collect(),
    )
}

impl World {
    /// Brings in the second agent, usage, budgets and pauses.
    pub fn with_team(mut self) -> Self {
        self.has_team = true;
        self.slots[1] = self.dice.pick(&[1, 2]);
        let until_midnight = self.dice.pick(&[20, 100, 400, 43_200]);
        self.now += Duration::from_secs(86_400 - until_midnight);
        self.referee.budgets.limits = self.some_limits();
        self.start_process();
        self
    }

    pub fn let_the_operator_act(&mut self) -> Judged {
        if self.dice.one_in(2) {
            let limits = self.some_limits();
            return self.reload(limits);
        }
        let agent = self.dice.below(2);
        self.is_paused[agent] = !self.is_paused[agent] && self.dice.one_in(2);
        let is_paused = self.is_paused;
        self.log(|| format!("the operator's pauses are {is_paused:?}"));
        self.configure_agents();
        self.dispatch()
    }

    /// Resumes the agents, and gives held tasks either a larger budget or the next day.
    pub fn end_the_waiting(&mut self) -> Judged {
        self.is_paused = [false; 2];
        self.configure_agents();
        self.dispatch()?;
        if self.referee.agents.iter().all(|it| it.held.is_empty()) {
            return Ok(());
        }
        if self.dice.one_in(2) {
            return self.reload(Default::default());
        }
        let second = self.clock().as_second().cast_unsigned();
        self.pass(Duration::from_secs(86_400 - second % 86_400))
    }

    fn reload(&mut self, limits: [Limits; 2]) -> Judged {
        self.log(|| format!("the budgets are reloaded as {limits:?}"));
        self.referee.budgets.limits = limits;
        self.configure_agents();
        let now = self.clock();
        let messages = self.onit.dispatcher.set_budgets(budgets_of(limits), now);
        self.pass_on(messages, "a reload")?;
        self.dispatch()
    }

    /// They are multiples of what workers report, so that totals often meet them exactly.
    fn some_limits(&mut self) -> [Limits; 2] {
        let mut limit = |unit: i64, one_in| {
            let amount = unit * self.dice.pick(&[1, 2, 3, 8]);
            self.dice.one_in(one_in).then_some(amount)
        };
        [(); 2].map(|()| [limit(1, 6), limit(100, 3), limit(10, 3)])
    }
}
