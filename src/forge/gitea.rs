//! What is particular to Gitea, and to Forgejo.

use std::collections::HashMap;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{
    Error,
    api::Result,
    http::Http,
    model::{Check, Label, Mark, Marking, NewPullRequest, Number, User},
    rest::{Dialect, Rest},
};

const ASK: &str =
    "ask who may push: where a team only reads, name the people who may start work in forge.allow";

pub struct Gitea;

#[derive(Serialize, Deserialize)]
struct Repository {
    permissions: Rights,
}

#[derive(Serialize, Deserialize)]
struct Rights {
    push: bool,
}

#[derive(Serialize, Deserialize)]
struct Team {
    permission: String,
    units_map: Option<HashMap<String, String>>,
}

#[derive(Serialize, Deserialize)]
struct Event {
    id: u64,
    #[serde(rename = "type")]
    kind: String,
    user: Option<User>,
    /// `1` if a label was added.
    body: String,
    label: Option<Label>,
    assignee: Option<User>,
    removed_assignee: bool,
    created_at: Timestamp,
}

#[async_trait]
impl Dialect for Gitea {
    const PAGE_SIZE: (&str, usize) = ("limit", 50);
    const LAG: SignedDuration = SignedDuration::ZERO;

    /// Its pages may be shorter than was asked for, and few name the next.
    fn may_go_on(_items: usize, _names_next: bool) -> bool {
        true
    }

    fn pull_requests_from(http: &Http, _branch: &str) -> Url {
        http.own("pulls", &[("state", "open"), ("sort", "oldest")])
    }

    fn describe(new: &NewPullRequest<'_>) -> Value {
        let title = format!("{}{}", if new.is_draft { "WIP: " } else { "" }, new.title);
        json!({ "head": new.head, "base": new.base, "title": title, "body": new.body })
    }

    /// Only an admin may ask for another's permission, and the answer leaves out what a team gives. So it goes by who can be assigned.
    async fn may_push(rest: &Rest<Self>, user: &User) -> Result<bool> {
        let (http, unknown) = (&rest.http, |error| {
            Error::Unavailable(format!("cannot tell who may push: {error}"))
        });
        let assignees: Vec<User> = http
            .get(http.own("assignees", &[]))
            .await
            .map_err(unknown)?;
        if !assignees.iter().any(|it| it.is(&user.login)) {
            return Ok(false);
        }
        match can_tell_writers(http).await? {
            true => Ok(true),
            false => Err(Error::Unavailable(format!("the token may not {ASK}"))),
        }
    }

    /// Gitea lets a reader begin a push, to propose a change.
    async fn missing_right(rest: &Rest<Self>) -> Result<Option<&'static str>> {
        let http = &rest.http;
        let own = http.get::<Repository>(http.own("", &[])).await?.permissions;
        if !own.push {
            return Ok(Some("push"));
        }
        Ok((!can_tell_writers(http).await?).then_some(ASK))
    }

    async fn markings(rest: &Rest<Self>, thread: Number) -> Result<Vec<Marking>> {
        let marking = |it: Event| {
            let mark = match &*it.kind {
                "label" if it.body == "1" => Mark::Label(it.label?.name),
                "assignees" if !it.removed_assignee => Mark::Assignee(it.assignee?),
                _ => return None,
            };
            Some(Marking {
                id: it.id,
                by: it.user?,
                at: it.created_at,
                mark,
            })
        };
        let events = rest
            .all(rest.http.own(&format!("issues/{thread}/timeline"), &[]))
            .await?;
        Ok(events.into_iter().filter_map(marking).collect())
    }

    /// Its Actions post statuses.
    async fn other_checks(_rest: &Rest<Self>, _commit: &str) -> Result<Vec<Check>> {
        Ok(Vec::new())
    }
}

/// In an organization, the members of a team that only reads can be assigned too. Then only the operator can tell.
async fn can_tell_writers(http: &Http) -> Result<bool> {
    if http.config.allow.is_some() {
        return Ok(true);
    }
    let writes_code = |team: &Team| {
        let code = team.units_map.as_ref().and_then(|it| it.get("repo.code"));
        matches!(&*team.permission, "owner" | "admin")
            || code.is_some_and(|it| matches!(&**it, "owner" | "admin" | "write"))
    };
    match http.get::<Vec<Team>>(http.own("teams", &[])).await {
        Ok(teams) => Ok(teams.iter().all(writes_code)),
        // The repository is a user's.
        Err(Error::Refused(405, _)) => Ok(true),
        Err(Error::Refused(..)) => Ok(false),
        Err(error) => Err(error),
    }
}
