//! A forge's token, for the steps that fetch and push. It is in their environment alone: never in a file or an argument.

use std::env;

use async_trait::async_trait;
use onit_actors::model::WorkError;

use super::Git;
use crate::process::Program;

/// Their form keeps them from every program that onit starts.
const URL_VARIABLE: &str = "ONIT_LOGIN__URL";
const HEADER_VARIABLE: &str = "ONIT_LOGIN__HEADER";

#[async_trait]
pub trait Login: Send + Sync {
    /// The URL that it is for, and the header. It may have to be made first.
    async fn header(&self) -> Result<(String, String), WorkError>;
}

pub async fn with_login(helper: Program, login: &dyn Login) -> Result<Program, WorkError> {
    let (url, header) = login.header().await?;
    Ok(helper
        .with_variable(URL_VARIABLE, url)
        .with_variable(HEADER_VARIABLE, header))
}

impl Git {
    /// With the login that this helper was given, if any, in place of the operator's.
    pub(super) fn logged_in(self) -> Self {
        let (Ok(url), Ok(header)) = (env::var(URL_VARIABLE), env::var(HEADER_VARIABLE)) else {
            return self;
        };
        let settings = [
            (format!("http.{url}.extraheader"), ""),
            (format!("http.{url}.extraheader"), &header),
            // After a redirect git would send it to the new host.
            (format!("http.{url}.followredirects"), "false"),
            (format!("credential.{url}.helper"), ""),
        ];
        let git = self.with("GIT_CONFIG_COUNT", settings.len().to_string());
        settings
            .iter()
            .enumerate()
            .fold(git, |git, (index, (key, value))| {
                git.with(&format!("GIT_CONFIG_KEY_{index}"), key)
                    .with(&format!("GIT_CONFIG_VALUE_{index}"), value)
            })
    }
}
