//! What an attempt has used, over all the runs of its agent.

use onit_actors::model::Usage;

use super::protocol::ConversationTotals;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    earlier_runs: Usage,
    /// The conversation's, as this run began.
    start: ConversationTotals,
    /// What this run has last told.
    told: Usage,
}

impl Tally {
    /// For a run in a conversation with these totals, or in a new one.
    pub fn next_run(self, start: Option<ConversationTotals>) -> Self {
        let new = ConversationTotals {
            cost_usd: 0.0,
            tokens: Some([0; 2]),
        };
        Self {
            earlier_runs: self.total(),
            start: start.unwrap_or(new),
            told: Usage::default(),
        }
    }

    /// Takes the run's usage so far, and says whether that is news.
    pub fn count(&mut self, told: Usage) -> bool {
        // A total that has fallen has been counted afresh.
        if told
            .conversation_cost_usd
            .is_some_and(|it| it < self.start.cost_usd)
        {
            self.start.cost_usd = 0.0;
        }
        if told.conversation_tokens.is_some() && told.conversation_tokens < self.start.tokens {
            self.start.tokens = Some([0; 2]);
        }
        std::mem::replace(&mut self.told, told) != told
    }

    /// No answer is free, so a total that has stood still has been counted afresh too. Says whether it has.
    pub fn note_answer(&mut self) -> bool {
        let is_afresh = self.start.cost_usd > 0.0
            && self.told.conversation_cost_usd == Some(self.start.cost_usd);
        if is_afresh {
            self.start.cost_usd = 0.0;
        }
        is_afresh
    }

    pub fn total(&self) -> Usage {
        let mut run = self.told;
        run.cost_usd = run.conversation_cost_usd.map(|it| it - self.start.cost_usd);
        if let Some((now, start)) = run.conversation_tokens.zip(self.start.tokens) {
            run.input_tokens = run.input_tokens.max(now[0].saturating_sub(start[0]));
            run.output_tokens = run.output_tokens.max(now[1].saturating_sub(start[1]));
        }
        Usage {
            conversation_cost_usd: run.conversation_cost_usd,
            conversation_tokens: run.conversation_tokens,
            ..self.earlier_runs.plus(run)
        }
    }

    pub fn conversation_totals(&self) -> ConversationTotals {
        ConversationTotals {
            cost_usd: self
                .told
                .conversation_cost_usd
                .unwrap_or(self.start.cost_usd),
            tokens: self.told.conversation_tokens,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resumed_run_counts_what_its_conversation_has_grown_by_unless_that_began_afresh() {
        let share = |usd, tokens| {
            let mut tally = Tally::default().next_run(Some(ConversationTotals {
                cost_usd: 2.0,
                tokens: Some([100, 10]),
            }));
            tally.count(Usage {
                input_tokens: 5,
                conversation_cost_usd: Some(usd),
                conversation_tokens: tokens,
                ..Usage::default()
            });
            tally.note_answer();
            (tally.total().cost_usd, tally.total().input_tokens)
        };

        assert_eq!(share(2.5, Some([130, 12])), (Some(0.5), 30));
        assert_eq!(share(1.5, Some([40, 2])), (Some(1.5), 40));
        assert_eq!(share(2.0, None), (Some(2.0), 5));
    }
}
