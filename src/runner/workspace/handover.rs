//! Passing work from one agent to another in the same repository.

use onit_actors::{
    content::Contents,
    model::{Caller, Checkout, Handover, Message, Part, TaskRef},
};
use serde::Deserialize;
use serde_json::{Map, json};

use crate::{
    git::{HandOver, Oid},
    runner::{Runner, is_delegating_agent},
};

/// In the metadata of the part that tells of it.
const KEY: &str = "onit.handover";

#[derive(Deserialize)]
pub struct Commits {
    pub base: Oid,
    pub head: Oid,
}

/// For the peer's worker to read, and for its runner to act on.
pub fn handover_part(Handover { base, head, diff }: &Handover, contents: &mut Contents) -> Part {
    let diff = match diff.as_str() {
        "" => "They do not differ.".into(),
        diff => format!("`git diff {base} {head}` shows the change:\n\n{diff}"),
    };
    let note = format!("\nThe sender's work is the commit {head}, and its base is {base}. {diff}");
    let metadata = json!({ KEY: { "base": base, "head": head } });
    Part::Text(
        contents.add_text(note),
        Map::from_iter([("metadata".into(), metadata)]),
    )
}

impl Commits {
    /// The latest in these messages. No other caller may choose the commit that a turn starts from.
    pub fn in_messages(messages: &[Message], caller: &Caller) -> Option<Self> {
        let parts = messages.iter().flat_map(|message| &message.parts);
        let found = parts
            .rev()
            .find_map(|part| part.fields().get("metadata")?.get(KEY));
        Self::deserialize(found.filter(|_| is_delegating_agent(caller))?).ok()
    }
}

impl Runner {
    /// Puts the work so far on its branch, committed or not. `None` for a turn in a shared folder.
    pub(in crate::runner) async fn hand_over(
        &self,
        task: &TaskRef,
    ) -> anyhow::Result<Option<Handover>> {
        let Some(checkout) = self.checkout_in_use(task).await? else {
            return Ok(None);
        };
        let place = self.place_of(task, &checkout)?;
        let _alone = self.workspaces.lock_of(&place).lock_owned().await;
        self.take_snapshot(&place, task, &checkout).await?;
        let inherited_base = checkout.inherited_base.and_then(|it| Oid::parse(&it).ok());
        self.workspaces
            .take(HandOver {
                place,
                title: checkout.title,
                inherited_base,
            })
            .await
            .map(Some)
    }

    /// That of the task's attempt, if it has a branch.
    pub(in crate::runner) async fn checkout_in_use(
        &self,
        task: &TaskRef,
    ) -> anyhow::Result<Option<Checkout>> {
        let record = self
            .journal
            .load_record(task.id.clone())
            .await?
            .filter(|it| it.owes_wrap_up());
        Ok(record
            .and_then(|it| it.work.checkout)
            .map(|it| *it)
            .filter(|it| it.branch.is_some()))
    }
}
