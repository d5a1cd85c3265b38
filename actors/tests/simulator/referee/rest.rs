//! What must hold while nothing happens, and once a history is over.

use super::*;

impl Referee {
    /// For when onit has nothing left to do, so that all news has reached its task.
    pub fn check_idle<'a>(&self, tasks: impl Iterator<Item = &'a Task>, hosts: &[Host]) -> Judged {
        let mut overdrawn = Vec::new();
        for task in tasks {
            let id = task.id();
            overdrawn.extend(task.is_overdrawn().then_some(id));
            rule!(
                task.status().hold.is_some() == self.agents[agent_of(id)].held.contains_key(id),
                "{id}: B2: it is wrong about whether it waits for a budget"
            );
        }
        self.budgets.check_stopped(
            hosts
                .iter()
                .filter(|it| !overdrawn.contains(&&it.turn.task.id)),
        )
    }

    pub fn conclude(
        &mut self,
        onit: &mut Process,
        authority: &Authority,
        peer: &Peer,
        now: Timestamp,
    ) -> Judged {
        for (agent, ()) in onit.dispatcher.statuses(now) {
            let entries = onit
                .dispatcher
                .scheduler(&agent.name)
                .expect("a scheduler")
                .entries();
            rule!(
                agent.running + agent.queued + entries.count() == 0,
                "A5: a slot or a place has leaked"
            );
        }
        self.budgets.check_ledger(&mut onit.dispatcher, now)?;
        for view in &authority.tasks {
            self.check_arrivals(&view.id)?;
            let (id, account) = (&view.id, self.account(&view.id));
            let sent = account
                .arrived
                .iter()
                .map(|it| &it.text)
                .chain(&account.refused);
            let is_lost = |text: &&String| !sent.clone().any(|it| it.contains(*text));
            let lost = account.promised.iter().find(is_lost);
            rule!(
                account.is_excused || lost.is_none(),
                "{id}: O2: {lost:?} never arrived"
            );
            rule!(
                account.is_excused || account.answered.contains(latest(view)),
                "{id}: O4: it has no outcome"
            );

            let is_over = matches!(view.state, TaskState::Failed | TaskState::Canceled);
            let mut own = peer.tasks.iter().filter(|it| it.owner == *id);
            let left_over = is_over && own.any(|it| !it.view.state.is_terminal());
            rule!(
                account.has_given_up_on_peer || !left_over,
                "{id}: Q2: what it delegated was not canceled"
            );
        }
        Ok(())
    }
}
