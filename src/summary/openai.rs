//! A summarizer for any server that speaks OpenAI's chat completions.

use anyhow::{Context, ensure};
use async_trait::async_trait;
use onit_actors::ports::{Summarizer, SummaryRequest};
use reqwest::{Client, Response};
use serde_json::{Value, json};
use url::Url;

use super::{Config, MAX_REPLY_BYTES, prompt};
use crate::{client, config::Secret};

/// Room for the longest sentence allowed, and an early end for a model that rambles.
const MAX_TOKENS: u32 = 48;

pub struct OpenAi {
    client: Client,
    url: Url,
    model: String,
    api_key: Option<Secret>,
}

impl OpenAi {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let needs = |key| format!("summary.kind = \"openai\" needs summary.{key}");
        let mut url = config.base_url.clone().with_context(|| needs("base_url"))?;
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "summary.base_url must begin with http:// or https://"
        );
        let path = format!("{}/chat/completions", url.path().trim_end_matches('/'));
        url.set_path(&path);
        Ok(Self {
            client: client::builder_for(&url).build()?,
            url,
            model: config.model.clone().with_context(|| needs("model"))?,
            api_key: config.api_key.clone(),
        })
    }
}

#[async_trait]
impl Summarizer for OpenAi {
    async fn summarize(&self, request: &SummaryRequest) -> Result<String, String> {
        let mut call = self.client.post(self.url.clone()).json(&json!({
            "model": self.model,
            "messages": conversation(request),
            "max_tokens": MAX_TOKENS,
            "temperature": 0,
        }));
        if let Some(key) = &self.api_key {
            call = call.bearer_auth(key.expose());
        }
        let response = call.send().await.map_err(client::describe)?;
        // No error quotes the body, which may echo the task or the key.
        if !response.status().is_success() {
            return Err(format!("the model's server answered {}", response.status()));
        }
        let body = read_bounded(response).await?;
        match sentence_in(&body) {
            Some(sentence) if prompt::is_from_an_example(&sentence) => {
                Err("the model only repeated its prompt".into())
            }
            Some(sentence) => Ok(sentence),
            None => Err("the reply is not a chat completion with text".into()),
        }
    }
}

fn conversation(request: &SummaryRequest) -> Vec<Value> {
    let message = |role: &str, content: &str| json!({ "role": role, "content": content });
    let mut messages = vec![message("system", prompt::INSTRUCTIONS)];
    for (example, sentence) in prompt::examples() {
        messages.push(message("user", &prompt::question(&example)));
        messages.push(message("assistant", sentence));
    }
    messages.push(message("user", &prompt::question(request)));
    messages
}

async fn read_bounded(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(client::describe)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err("the reply is too large".into());
        }
    }
    Ok(body)
}

fn sentence_in(body: &[u8]) -> Option<String> {
    let reply: Value = crate::json::parse(body).ok()?;
    let content = reply.pointer("/choices/0/message/content")?;
    content.as_str().map(Into::into)
}
