//! Asking an agent one question, for which it may use no tool.

use std::time::Duration;

use super::{
    Launch, Limits,
    dialogue::Ending,
    session::{Session, SessionEvent},
};
use crate::process::Exit;

/// The caller drops a summary long before this.
const LIMITS: Limits = Limits {
    silence: Duration::from_secs(3600),
    tool: Duration::from_secs(3600),
};

/// Runs a dialogue to its answer. A release of the agent may add a tool, so any use of one ends it.
pub async fn ask_once(launch: Launch) -> Result<String, String> {
    let session = Session::start(launch, LIMITS).await;
    let mut session = session.map_err(|error| Exit::from(error).to_string())?;
    let answer = loop {
        break match session.next().await {
            SessionEvent::Ended(Ending::Answered(sentence)) => Ok(sentence),
            SessionEvent::Ended(Ending::Unavailable(outage, _)) => Err(outage.to_string()),
            SessionEvent::Ended(_) => Err("the agent reported an error".into()),
            SessionEvent::Tool(_) => Err("the agent used a tool".into()),
            SessionEvent::Stalled(stall) => Err(stall.to_string()),
            SessionEvent::Exited => return Err(session.end().await.exit.to_string()),
            _ => continue,
        };
    };
    session.end().await;
    answer
}
