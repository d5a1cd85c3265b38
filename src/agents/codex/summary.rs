//! The summary call. Codex has no switch for "no tools", so each source of them is shut in turn.

use onit_actors::model::Summary;
use std::{collections::BTreeMap, future::pending, path::Path};

use anyhow::Context;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use super::{approvals::Approvals, query, turn::Turn};
use crate::{
    agents::{Launch, Setup, SummarySpec, one_shot::ask_once},
    process::{Program, capture},
};

/// The catalog of Codex 0.177 takes 1 MB.
const MAX_CATALOG_BYTES: usize = 16 * 1024 * 1024;
const FEATURES_OFF: [&str; 13] = [
    "apps",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "model_catalog_lookup",
    "plugins",
    "shell_snapshot",
    "shell_tool",
    "sleep_tool",
    "tool_suggest",
    "unbounded_connection_retries",
    "view_image",
];

pub async fn ask(setup: &Setup, question: &SummarySpec<'_>) -> anyhow::Result<Summary> {
    let codex = setup.program.clone().in_directory(question.scratch.into());
    let program = codex.clone().with_arguments(["app-server"]);
    let catalog = catalog_without_tools(codex).await;
    let catalog = catalog.context("Codex did not list its models")?;
    let servers = mcp_servers(program.clone(), question.scratch).await;
    let servers = servers.context("Codex did not list its MCP servers")?;
    let catalog_file = question.scratch.join("models.json");
    let saved = tokio::fs::write(&catalog_file, catalog).await;
    saved.context("cannot save Codex's list of models")?;

    let thread = thread_settings(question, &catalog_file, servers);
    let dialogue = Box::new(Turn::new(thread, question.prompt, Approvals::default()));
    ask_once(Launch { program, dialogue }).await
}

fn thread_settings(question: &SummarySpec<'_>, catalog: &Path, servers: Vec<String>) -> Value {
    // Tables are merged with the user's, so an empty one would remove nothing.
    let servers = servers
        .into_iter()
        .map(|name| (name, json!({"enabled": false})));
    json!({
        "model": question.model,
        "ephemeral": true,
        "approvalPolicy": "never",
        "sandbox": "read-only",
        "baseInstructions": question.instructions,
        "developerInstructions": "",
        "config": {
            "model_catalog_json": catalog.to_string_lossy(),
            "mcp_servers": Map::from_iter(servers),
            "features": BTreeMap::from(FEATURES_OFF.map(|name| (name, false))),
            "skills": {"include_instructions": false},
            "agents": {"enabled": false},
            "tools": {"experimental_request_user_input": {"enabled": false}},
            "web_search": "disabled",
            "project_doc_max_bytes": 0,
            "notify": [],
            "include_environment_context": false,
            "include_permissions_instructions": false,
        },
    })
}

/// Some tools come with a model's entry in the catalog, and no setting removes those.
async fn catalog_without_tools(codex: Program) -> Option<String> {
    #[derive(Deserialize, Serialize)]
    struct Catalog {
        models: Vec<Map<String, Value>>,
    }
    let program = codex.with_arguments(["debug", "models"]);
    let listed = capture(program, b"", MAX_CATALOG_BYTES, pending());
    let mut catalog: Catalog = serde_json::from_str(&listed.await.stdout?).ok()?;
    for model in &mut catalog.models {
        model.insert("tool_mode".into(), "direct".into());
        model.insert("apply_patch_tool_type".into(), Value::Null);
        model.insert("experimental_supported_tools".into(), json!([]));
    }
    serde_json::to_string(&catalog).ok()
}

async fn mcp_servers(program: Program, folder: &Path) -> Option<Vec<String>> {
    #[derive(Deserialize)]
    struct Settings {
        config: McpServers,
    }
    #[derive(Deserialize)]
    struct McpServers {
        mcp_servers: BTreeMap<String, IgnoredAny>,
    }
    let call = ("config/read", json!({"cwd": folder.to_string_lossy()}));
    let replies = query::ask(program, vec![call]).await.ok()?;
    let Settings { config } = replies.read("config/read").ok()?;
    Some(config.mcp_servers.into_keys().collect())
}
