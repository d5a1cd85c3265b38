//! What is particular to GitHub.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{
    Error,
    api::{Result, unless_refused},
    http::Http,
    model::{Check, CheckState, Label, Mark, Marking, NewPullRequest, Number, User},
    rest::{Dialect, Rest},
};
use crate::base::http_client::below;

pub struct GitHub;

#[derive(Serialize, Deserialize)]
struct Permission {
    permission: String,
}

#[derive(Serialize, Deserialize)]
struct Event {
    id: u64,
    event: String,
    actor: Option<User>,
    /// In an assignment the actor may be the assignee.
    assigner: Option<User>,
    assignee: Option<User>,
    label: Option<Label>,
    created_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct CheckRun {
    name: String,
    conclusion: Option<String>,
    output: Output,
}

#[derive(Serialize, Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
}

#[async_trait]
impl Dialect for GitHub {
    const PAGE_SIZE: (&str, usize) = ("per_page", 100);
    const LAG: SignedDuration = SignedDuration::from_secs(2);

    /// A full page that has not changed may have gained a next one.
    fn may_go_on(items: usize, names_next: bool) -> bool {
        names_next || items == Self::PAGE_SIZE.1
    }

    fn pull_requests_from(http: &Http, branch: &str) -> Url {
        let owner = http.config.repository.split('/').next().unwrap_or_default();
        http.own(
            "pulls",
            &[("state", "open"), ("head", &format!("{owner}:{branch}"))],
        )
    }

    fn describe(new: &NewPullRequest<'_>) -> Value {
        json!({ "head": new.head, "base": new.base, "title": new.title, "body": new.body, "draft": new.is_draft })
    }

    /// `author_association` does not tell, since a private member shows as a contributor.
    async fn may_push(rest: &Rest<Self>, user: &User) -> Result<bool> {
        match rest
            .http
            .get::<Permission>(below(
                &rest.http.own("collaborators", &[]),
                &[&user.login, "permission"],
            ))
            .await
        {
            Ok(found) => Ok(matches!(&*found.permission, "admin" | "maintain" | "write")),
            Err(Error::Refused(404, _)) => Ok(false),
            Err(error) => Err(Error::Unavailable(format!(
                "cannot tell who may push: {error}"
            ))),
        }
    }

    async fn markings(rest: &Rest<Self>, thread: Number) -> Result<Vec<Marking>> {
        let marking = |it: Event| {
            let (by, mark) = match &*it.event {
                "labeled" => (it.actor?, Mark::Label(it.label?.name)),
                "assigned" => (it.assigner.or(it.actor)?, Mark::Assignee(it.assignee?)),
                _ => return None,
            };
            Some(Marking {
                id: it.id,
                by,
                at: it.created_at,
                mark,
            })
        };
        let events = rest
            .all(rest.http.own(&format!("issues/{thread}/events"), &[]))
            .await?;
        Ok(events.into_iter().filter_map(marking).collect())
    }

    /// A workflow that cannot be parsed makes no check run, and a fine-grained token may not read those.
    async fn other_checks(rest: &Rest<Self>, commit: &str) -> Result<Vec<Check>> {
        let check = |name, conclusion: Option<String>, description| Check {
            name,
            state: CheckState::named(conclusion.as_deref()),
            description,
        };
        let runs = unless_refused(
            rest.all::<CheckRun>(rest.http.own(&format!("commits/{commit}/check-runs"), &[]))
                .await,
        )?;
        let runs = runs.into_iter().flatten().map(|it| {
            check(
                it.name,
                it.conclusion,
                it.output.summary.or(it.output.title).unwrap_or_default(),
            )
        });
        let workflows = rest
            .runs(commit)
            .await?
            .into_iter()
            .map(|it| check(it.name.unwrap_or_default(), it.conclusion, String::new()));
        Ok(runs.chain(workflows).collect())
    }
}
