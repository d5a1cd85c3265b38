//! Asking an agent one question, for which it may use no tool.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use onit_actors::model::{Report, Summary, TurnEnd, Usage};

use super::{
    Launch, Limits,
    session::{Session, SessionEvent},
};

/// The caller drops a summary long before this.
const LIMITS: Limits = Limits {
    silence: Duration::from_secs(3600),
    tool: Duration::from_secs(3600),
};

/// Runs a dialogue to its answer. A release of the agent may add a tool, so any use of one ends it.
pub async fn ask_once(launch: Launch) -> anyhow::Result<Summary> {
    let mut session = Session::start(launch, LIMITS)
        .await
        .context("it could not be started")?;
    let mut usage = Usage::default();
    let answer = loop {
        break match session.next().await {
            SessionEvent::Ended(TurnEnd::Answered(sentence)) => Ok(Summary { sentence, usage }),
            SessionEvent::Ended(TurnEnd::Unavailable { cause, .. }) => Err(cause.into()),
            SessionEvent::Ended(_) | SessionEvent::Stalled(_) => {
                Err(anyhow!("the agent reported an error"))
            }
            SessionEvent::Report(Report::Tool(_)) => Err(anyhow!("the agent used a tool")),
            SessionEvent::Report(Report::Usage(told)) => {
                usage = Usage {
                    cost_usd: told.conversation_cost_usd,
                    ..told
                };
                continue;
            }
            SessionEvent::Exited => bail!("{}", session.end().await.exit),
            SessionEvent::Report(_)
            | SessionEvent::Noted(_)
            | SessionEvent::Asked(..)
            | SessionEvent::Withdrew(_)
            | SessionEvent::Steered
            | SessionEvent::SentBack => continue,
        };
    };
    session.end().await;
    answer
}
