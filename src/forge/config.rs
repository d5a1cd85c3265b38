//! The `[worker.forge]` table.

use std::{num::NonZeroUsize, path::PathBuf};

use onit_actors::model::AgentName;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::base::{
    ConfigError, Seconds, Secret,
    http_client::{below, is_loopback},
    values,
};

const GITHUB: &str = "github.com";

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub kind: Kind,
    #[serde(deserialize_with = "values::web_url")]
    url: Option<Url>,
    /// `OWNER/NAME`.
    pub repository: String,
    pub token: Option<Secret>,
    pub app_id: Option<u64>,
    pub private_key_file: Option<PathBuf>,
    pub webhook_secret: Option<Secret>,
    pub poll_seconds: Seconds,
    pub label: String,
    /// `None` means every person who may push.
    pub allow: Option<Vec<String>>,
    pub fix_rounds: usize,
    /// For each thread.
    pub runs_per_hour: NonZeroUsize,
    pub draft: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Github,
    #[serde(alias = "forgejo")]
    Gitea,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            kind: Kind::Github,
            url: None,
            repository: String::new(),
            token: None,
            app_id: None,
            private_key_file: None,
            webhook_secret: None,
            poll_seconds: Seconds::new(30),
            label: "onit".into(),
            allow: None,
            fix_rounds: 2,
            runs_per_hour: const { NonZeroUsize::new(10).unwrap() },
            draft: false,
        }
    }
}

impl Config {
    /// CI runs what is in them, with the repository's secrets.
    pub const WORKFLOWS: [&str; 3] = [
        ".github/workflows",
        ".gitea/workflows",
        ".forgejo/workflows",
    ];

    pub fn check(&self, agent: &AgentName) -> Result<(), ConfigError> {
        let refuse =
            |key: &str, what: &str| Err(ConfigError::new(agent.key(&format!("forge{key}")), what));
        if !is_repository(&self.repository) {
            return refuse(".repository", "must be OWNER/NAME, as in \"acme/api\"");
        }
        match &self.url {
            None if self.kind == Kind::Gitea => {
                return refuse("", "needs a url, as in \"https://git.example\"");
            }
            Some(url) if url.scheme() != "https" && !is_loopback(url) => {
                return refuse(
                    ".url",
                    "must be https, or the token would travel unprotected",
                );
            }
            Some(url) if !url.username().is_empty() || url.password().is_some() => {
                return refuse(".url", "must hold no login: set the token");
            }
            _ => {}
        }
        match (&self.token, self.app_id, &self.private_key_file) {
            (Some(token), None, None)
                if token.expose().contains(|c: char| !c.is_ascii_graphic()) =>
            {
                refuse(".token", "has a character that no token has")
            }
            (Some(_), None, None) => Ok(()),
            (None, Some(_), Some(_)) if self.kind == Kind::Github => Ok(()),
            _ => refuse(
                "",
                "needs a token, or else on GitHub an app_id and a private_key_file",
            ),
        }
    }

    pub fn git_url(&self) -> String {
        format!(
            "{}/{}.git",
            self.site().as_str().trim_end_matches('/'),
            self.repository
        )
    }

    pub(super) fn api_url(&self) -> Url {
        let mut site = self.site();
        let host = site.host_str().unwrap_or_default().to_owned();
        match self.kind {
            Kind::Github
                if (host == GITHUB || host.ends_with(".ghe.com"))
                    && site.set_host(Some(&format!("api.{host}"))).is_ok() =>
            {
                site
            }
            Kind::Github => below(&site, &["api", "v3"]),
            Kind::Gitea => below(&site, &["api", "v1"]),
        }
    }

    fn site(&self) -> Url {
        self.url
            .clone()
            .unwrap_or_else(|| Url::parse(&format!("https://{GITHUB}")).expect("a URL"))
    }
}

/// The kind, the site and the repository that a remote's address seems to name.
pub fn recognize(remote: &str) -> Option<(Kind, String, String)> {
    let url = match remote.contains("://") {
        true => Url::parse(remote),
        false => Url::parse(&format!(
            "ssh://{}",
            remote
                .split_once(':')
                .map(|(host, path)| format!("{host}/{path}"))?
        )),
    };
    let url = url.ok()?;
    let (host, path) = (url.host_str()?, url.path().trim_matches('/'));
    let mut steps = path.strip_suffix(".git").unwrap_or(path).rsplitn(3, '/');
    let (name, owner, folder) = (
        steps.next()?,
        steps.next()?,
        steps.next().map(|it| format!("/{it}")).unwrap_or_default(),
    );
    let site = if url.scheme().starts_with("http") {
        url.origin().ascii_serialization()
    } else {
        format!("https://{host}")
    };
    let kind = if host.contains("github") || host.ends_with(".ghe.com") {
        Kind::Github
    } else {
        Kind::Gitea
    };
    let is_another_kind = ["gitlab", "bitbucket", "azure"]
        .iter()
        .any(|it| host.contains(it));
    Some((kind, site + &folder, format!("{owner}/{name}")))
        .filter(|(.., repository)| is_repository(repository) && !is_another_kind)
}

fn is_repository(text: &str) -> bool {
    let is_name = |name: &str| {
        !matches!(name, "" | "." | "..")
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    text.split_once('/')
        .is_some_and(|(owner, name)| is_name(owner) && is_name(name) && !name.ends_with(".git"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_recognized_without_its_login() {
        for (remote, kind, site) in [
            (
                "git@github.com:acme/api.git",
                Kind::Github,
                "https://github.com",
            ),
            (
                "https://me:secret@github.com/acme/api",
                Kind::Github,
                "https://github.com",
            ),
            (
                "ssh://git@codeberg.org:2222/acme/api.git",
                Kind::Gitea,
                "https://codeberg.org",
            ),
            (
                "https://example.org:3000/git/acme/api.git/",
                Kind::Gitea,
                "https://example.org:3000/git",
            ),
        ] {
            assert_eq!(
                recognize(remote),
                Some((kind, site.into(), "acme/api".into()))
            );
        }
        assert_eq!(
            ["../origin", "/srv/acme/api.git", "git@gitlab.com:acme/api"].map(recognize),
            [None, None, None]
        );
    }
}
