//! The routes that Gitea has as GitHub does. A [`Dialect`] has the rest.

use std::marker::PhantomData;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use super::{
    Api, Error,
    api::{Result, unless_refused},
    http::{Credential, Http},
    model::{
        Check, CheckState, Comment, Identified, InlineComment, Marking, NewPullRequest, Number,
        Post, PullRequest, Review, Thread, User, or_default,
    },
};

const MAX_LOGS: usize = 3;
/// No real list comes near it.
const MAX_PAGES: u32 = 1000;

#[async_trait]
pub trait Dialect: Send + Sync + Sized {
    /// The parameter, and the most that it may be.
    const PAGE_SIZE: (&str, usize);
    const LAG: SignedDuration;

    /// Whether to ask for another page after one with this many items.
    fn may_go_on(items: usize, names_next: bool) -> bool;
    fn pull_requests_from(http: &Http, branch: &str) -> Url;
    fn describe(new: &NewPullRequest<'_>) -> Value;
    async fn may_push(rest: &Rest<Self>, user: &User) -> Result<bool>;
    /// One that trying does not show.
    async fn missing_right(_rest: &Rest<Self>) -> Result<Option<&'static str>> {
        Ok(None)
    }
    async fn markings(rest: &Rest<Self>, thread: Number) -> Result<Vec<Marking>>;
    /// Beside commit statuses.
    async fn other_checks(rest: &Rest<Self>, commit: &str) -> Result<Vec<Check>>;
}

pub struct Rest<D> {
    pub http: Http,
    login: OnceCell<String>,
    dialect: PhantomData<D>,
}

/// A list, or an object with the list under one of these names.
#[derive(Serialize, Deserialize)]
#[serde(untagged, bound(deserialize = "T: DeserializeOwned"))]
enum Page<T> {
    Bare(Option<Vec<T>>),
    Named {
        #[serde(
            alias = "statuses",
            alias = "check_runs",
            alias = "workflow_runs",
            alias = "jobs",
            deserialize_with = "or_default"
        )]
        items: Vec<T>,
    },
}

#[derive(Serialize, Deserialize)]
struct Status {
    context: String,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
}

/// A run of a workflow, or one of its jobs.
#[derive(Serialize, Deserialize)]
pub struct Run {
    id: u64,
    pub name: Option<String>,
    pub conclusion: Option<String>,
    path: Option<String>,
    event: Option<String>,
    repository: Option<Identified>,
    head_repository: Option<Identified>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Commit {
    message: String,
    /// Gitea has it here.
    commit: Option<Box<Commit>>,
}

#[derive(Serialize, Deserialize)]
struct Repository {
    default_branch: String,
}

impl<D: Dialect> Rest<D> {
    pub fn new(http: Http) -> Self {
        Self {
            http,
            login: OnceCell::new(),
            dialect: PhantomData,
        }
    }

    /// By number, since a link in an answer could lead the token anywhere.
    pub async fn all<T: Serialize + DeserializeOwned>(&self, url: Url) -> Result<Vec<T>> {
        let (mut all, mut last) = (Vec::new(), None);
        for number in 1..=MAX_PAGES {
            let mut url = url.clone();
            url.query_pairs_mut()
                .append_pair(D::PAGE_SIZE.0, &D::PAGE_SIZE.1.to_string())
                .append_pair("page", &number.to_string());
            let (page, names_next) = self.http.page(url).await?;
            let items = match page {
                Page::Bare(items) => items.unwrap_or_default(),
                Page::Named { items } => items,
            };
            // Some of Gitea's lists have no pages, and give the same for each.
            let first = items.first().map(|it| json!(it));
            if first.is_none() || first == last {
                break;
            }
            let may_go_on = D::may_go_on(items.len(), names_next);
            all.extend(items);
            if !may_go_on {
                break;
            }
            last = first;
        }
        Ok(all)
    }

    /// The latest of each workflow. A fork can have the same commit, and its runs do not count.
    pub async fn runs(&self, commit: &str) -> Result<Vec<Run>> {
        let runs = unless_refused(
            self.all::<Run>(self.http.own("actions/runs", &[("head_sha", commit)]))
                .await,
        )?;
        let mut runs = runs.unwrap_or_default();
        runs.retain(|it| it.head_repository.is_none() || it.head_repository == it.repository);
        runs.sort_by(|a, b| (&a.path, &a.event, b.id).cmp(&(&b.path, &b.event, a.id)));
        runs.dedup_by(|a, b| (&a.path, &a.event) == (&b.path, &b.event));
        Ok(runs)
    }

    fn at(&self, path: String) -> Url {
        self.http.own(&path, &[])
    }
}

#[async_trait]
impl<D: Dialect> Api for Rest<D> {
    async fn token(&self) -> Result<String> {
        self.http.token().await
    }

    async fn own_login(&self) -> Result<String> {
        let ask = async || match &self.http.login {
            Credential::App(app) => app.login(&self.http).await,
            Credential::Token(_) => {
                Ok(self.http.get::<User>(self.http.url(&["user"])).await?.login)
            }
        };
        self.login.get_or_try_init(ask).await.cloned()
    }

    async fn missing_rights(&self) -> Result<Vec<&'static str>> {
        let mut missing = Vec::from_iter(match self.http.can_push().await? {
            true => D::missing_right(self).await?,
            false => Some("push"),
        });
        // No comment has that id, and the token's rights are looked at first.
        if let Err(Error::Refused(403, _)) = self.react(Post::Comment(0)).await {
            missing.push("write to issues");
        }
        if unless_refused(self.find_pull_request("onit/none").await)?.is_none() {
            missing.push("read pull requests");
        }
        Ok(missing)
    }

    async fn default_branch(&self) -> Result<String> {
        Ok(self
            .http
            .get::<Repository>(self.at(String::new()))
            .await?
            .default_branch)
    }

    async fn may_push(&self, user: &User) -> Result<bool> {
        D::may_push(self, user).await
    }

    fn now(&self) -> Timestamp {
        self.http.now()
    }

    fn lag(&self) -> SignedDuration {
        D::LAG
    }

    async fn changed_since(&self, since: Timestamp) -> Result<Vec<Thread>> {
        let mut threads: Vec<Thread> = self
            .all(self.http.own(
                "issues",
                &[("state", "all"), ("since", &format!("{since:.0}"))],
            ))
            .await?;
        threads.sort_by_key(|it| it.number);
        Ok(threads)
    }

    async fn comments(&self, thread: Number) -> Result<Vec<Comment>> {
        self.all(self.at(format!("issues/{thread}/comments"))).await
    }

    async fn markings(&self, thread: Number) -> Result<Vec<Marking>> {
        D::markings(self, thread).await
    }

    async fn reviews(&self, pull: Number) -> Result<Vec<Review>> {
        self.all(self.at(format!("pulls/{pull}/reviews"))).await
    }

    async fn inline_comments(&self, pull: Number, review: u64) -> Result<Vec<InlineComment>> {
        self.all(self.at(format!("pulls/{pull}/reviews/{review}/comments")))
            .await
    }

    async fn react(&self, to: Post) -> Result<()> {
        let url = self.at(match to {
            Post::Thread(number) => format!("issues/{number}/reactions"),
            Post::Comment(id) => format!("issues/comments/{id}/reactions"),
        });
        self.http
            .write::<IgnoredAny>(Method::POST, url, json!({ "content": "eyes" }))
            .await
            .map(drop)
    }

    async fn comment(&self, thread: Number, body: &str) -> Result<u64> {
        let url = self.at(format!("issues/{thread}/comments"));
        Ok(self
            .http
            .write::<Identified>(Method::POST, url, json!({ "body": body }))
            .await?
            .id)
    }

    async fn edit_comment(&self, id: u64, body: &str) -> Result<()> {
        let url = self.at(format!("issues/comments/{id}"));
        self.http
            .write::<IgnoredAny>(Method::PATCH, url, json!({ "body": body }))
            .await
            .map(drop)
    }

    async fn pull_request(&self, number: Number) -> Result<PullRequest> {
        self.http.get(self.at(format!("pulls/{number}"))).await
    }

    async fn find_pull_request(&self, branch: &str) -> Result<Option<PullRequest>> {
        let open: Vec<PullRequest> = self.all(D::pull_requests_from(&self.http, branch)).await?;
        Ok(open
            .into_iter()
            .find(|it| it.head.branch == branch && !it.is_from_outside()))
    }

    async fn open_pull_request(&self, new: NewPullRequest<'_>) -> Result<PullRequest> {
        self.http
            .write(Method::POST, self.at("pulls".into()), D::describe(&new))
            .await
    }

    async fn commit_message(&self, commit: &str) -> Result<String> {
        let commit: Commit = self
            .http
            .get(self.at(format!("git/commits/{commit}")))
            .await?;
        Ok(commit.commit.map_or(commit.message, |it| it.message))
    }

    async fn checks(&self, commit: &str) -> Result<Vec<Check>> {
        let statuses = unless_refused(
            self.all::<Status>(self.at(format!("commits/{commit}/status")))
                .await,
        )?;
        let check = |it: Status| Check {
            name: it.context,
            state: CheckState::named(Some(&it.state)),
            description: it.description.unwrap_or_default(),
        };
        Ok(statuses
            .into_iter()
            .flatten()
            .map(check)
            .chain(D::other_checks(self, commit).await?)
            .collect())
    }

    async fn failed_jobs(&self, commit: &str) -> Result<Vec<(String, String)>> {
        let (has_failed, mut logs) = (
            |it: &Run| CheckState::named(it.conclusion.as_deref()) == CheckState::Failed,
            Vec::new(),
        );
        for run in self.runs(commit).await?.into_iter().filter(has_failed) {
            let jobs = unless_refused(
                self.all::<Run>(self.at(format!("actions/runs/{}/jobs", run.id)))
                    .await,
            )?;
            for job in jobs
                .into_iter()
                .flatten()
                .filter(has_failed)
                .take(MAX_LOGS - logs.len())
            {
                // The work can start without it.
                let log = self
                    .http
                    .log(self.at(format!("actions/jobs/{}/logs", job.id)))
                    .await;
                logs.push((job.name.unwrap_or_default(), log.unwrap_or_default()));
            }
        }
        Ok(logs)
    }
}
