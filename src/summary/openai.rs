//! A summarizer for any server that speaks OpenAI's chat completions.

use anyhow::{Context, anyhow, bail, ensure};
use async_trait::async_trait;
use onit_actors::{
    model::{Summary, SummaryRequest, Usage},
    ports::Summarizer,
};
use parking_lot::Mutex;
use reqwest::{Client, Response, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::{Config, MAX_REPLY_BYTES, parameters::Parameters, prompt};
use crate::base::{Price, Secret, http_client, json};

pub struct OpenAi {
    client: Client,
    url: Url,
    model: String,
    api_key: Option<Secret>,
    price: Option<Price>,
    /// Those that the model is known to take, so far.
    parameters: Mutex<Parameters>,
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
            client: http_client::builder_for(&url).build()?,
            url,
            model: config.model.clone().with_context(|| needs("model"))?,
            api_key: config.api_key.clone(),
            price: config.price,
            parameters: Mutex::default(),
        })
    }

    /// Asks again for as long as the answers show how to suit the model better.
    async fn complete(
        &self,
        request: &SummaryRequest,
        usage: &mut Usage,
    ) -> anyhow::Result<(StatusCode, Value)> {
        let mut parameters = *self.parameters.lock();
        loop {
            let (status, reply) = self.post(request, parameters).await?;
            *usage = usage.plus(usage_in(&reply["usage"]));
            match parameters.adapted_to(&reply) {
                Some(adapted) => parameters = adapted,
                None => return Ok((status, reply)),
            }
            *self.parameters.lock() = parameters;
        }
    }

    async fn post(
        &self,
        request: &SummaryRequest,
        parameters: Parameters,
    ) -> anyhow::Result<(StatusCode, Value)> {
        let mut body = json!(parameters);
        body["model"] = self.model.as_str().into();
        body["messages"] = conversation(request).into();
        let mut call = self.client.post(self.url.clone()).json(&body);
        if let Some(key) = &self.api_key {
            call = call.bearer_auth(key.expose());
        }
        let response = call
            .send()
            .await
            .map_err(|error| anyhow!(http_client::describe(error)))?;
        let status = response.status();
        let reply = json::parse(&read_bounded(response).await?);
        Ok((status, reply.unwrap_or_default()))
    }
}

#[async_trait]
impl Summarizer for OpenAi {
    async fn summarize(&self, request: &SummaryRequest) -> anyhow::Result<Summary> {
        let mut usage = Usage::default();
        let (status, reply) = self.complete(request, &mut usage).await?;
        // No error quotes the body, which may echo the task or the key.
        if !status.is_success() {
            bail!("the model's server answered {status}");
        }
        let sentence = reply["choices"][0]["message"]["content"]
            .as_str()
            .context("the reply is not a chat completion with text")?;
        if let Some(price) = self.price {
            price.apply_to(&mut usage);
        }
        let sentence = Some(sentence).filter(|it| !prompt::is_from_an_example(it));
        Ok(Summary {
            sentence: sentence.unwrap_or_default().into(),
            usage,
        })
    }
}

fn usage_in(counts: &Value) -> Usage {
    let count = |it: &Value| it.as_u64().unwrap_or_default();
    Usage {
        input_tokens: count(&counts["prompt_tokens"]),
        output_tokens: count(&counts["completion_tokens"]),
        cached_tokens: count(&counts["prompt_tokens_details"]["cached_tokens"]),
        ..Usage::default()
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

async fn read_bounded(mut response: Response) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| anyhow!(http_client::describe(error)))?
    {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            bail!("the reply is too large");
        }
    }
    Ok(body)
}
