//! Where each agent keeps its settings, its login and its conversations.

use std::path::{Path, PathBuf};

use super::{Kind, Setup};

/// Paths start at the agent's folder.
pub struct Layout {
    /// Names the folder, if it is set.
    pub variable: &'static str,
    /// Otherwise it is this one, in the home folder.
    pub usual: &'static str,
    /// They may hold keys, and name programs and variables.
    pub settings: &'static [&'static str],
    /// Skills, instructions and the like.
    pub shared: &'static [&'static str],
    pub logins: &'static [&'static str],
    /// They hold conversations, and no login or setting.
    pub sessions: &'static [&'static str],
    /// In a project, the settings that can have hooks.
    pub in_a_project: &'static [&'static str],
    /// Those that it reads.
    pub variables: &'static [&'static str],
}

const CLAUDE: Layout = Layout {
    variable: "CLAUDE_CONFIG_DIR",
    usual: ".claude",
    settings: &["settings.json", "remote-settings.json"],
    shared: &[
        "CLAUDE.md",
        "agents",
        "commands",
        "hooks",
        "local",
        "output-styles",
        "plugins",
        "rules",
        "skills",
    ],
    logins: &[".credentials.json"],
    sessions: &["projects", "tasks"],
    in_a_project: &[".claude/settings.json", ".claude/settings.local.json"],
    variables: &[
        "ANTHROPIC_*",
        "CLAUDE_*",
        "DISABLE_*",
        "BASH_DEFAULT_TIMEOUT_MS",
        "BASH_MAX_*",
        "MAX_*",
        "MCP_*",
        "API_TIMEOUT_MS",
        "OTEL_*",
        "CLOUD_ML_REGION",
        "AWS_REGION",
        "AWS_BEARER_TOKEN_BEDROCK",
    ],
};
const CODEX: Layout = Layout {
    variable: "CODEX_HOME",
    usual: ".codex",
    settings: &["config.toml", "hooks.json", ".env"],
    shared: &[
        "AGENTS.md",
        "AGENTS.override.md",
        "agents",
        "hooks",
        "models_cache.json",
        "packages",
        "plugins",
        "prompts",
        "rules",
        "skills",
        "../.agents",
    ],
    logins: &["auth.json", ".credentials.json"],
    sessions: &["sessions"],
    in_a_project: &[".codex/hooks.json", ".codex/config.toml"],
    variables: &["OPENAI_*", "CODEX_*"],
};
/// The variables of the providers that Hermes and ACP agents usually have.
const PROVIDERS: &[&str] = &[
    "ANTHROPIC_*",
    "OPENAI_*",
    "OPENROUTER_*",
    "GEMINI_*",
    "GOOGLE_API_KEY",
    "DEEPSEEK_*",
    "MISTRAL_*",
    "GROQ_*",
    "XAI_*",
    "NOUS_*",
    "HERMES_*",
    "TIRITH_*",
    "OPENCODE_*",
];
const HERMES: Layout = Layout {
    variable: "HERMES_HOME",
    usual: ".hermes",
    settings: &["config.yaml"],
    shared: &["SOUL.md", "plugins", "hermes-agent", "node"],
    logins: &["auth.json", ".anthropic_oauth.json", "mcp-tokens", "shared"],
    sessions: &["state.db", "state.db-wal", "sessions", "memories"],
    in_a_project: &[],
    variables: PROVIDERS,
};
const OPENCODE: Layout = Layout {
    usual: ".config/opencode",
    shared: &[".", "../../.cache/opencode/node_modules"],
    logins: &["../../.local/share/opencode/auth.json"],
    ..UNKNOWN
};
const GEMINI: Layout = Layout {
    usual: ".gemini",
    settings: &["settings.json", ".env"],
    shared: &["GEMINI.md", "commands", "extensions", "skills"],
    logins: &["oauth_creds.json", "google_accounts.json"],
    ..UNKNOWN
};
const UNKNOWN: Layout = Layout {
    variable: "HOME",
    usual: "",
    settings: &[],
    shared: &[],
    logins: &[],
    sessions: &[],
    in_a_project: &[],
    variables: PROVIDERS,
};

/// The files and folders that hold an agent's conversations.
#[derive(Clone)]
pub struct SessionFiles {
    pub home: PathBuf,
    pub names: &'static [&'static str],
}

impl Setup {
    /// An ACP agent is known by a name in its command.
    pub fn layout(&self) -> &'static Layout {
        let names = [
            ("opencode", &OPENCODE),
            ("gemini", &GEMINI),
            ("claude", &CLAUDE),
            ("codex", &CODEX),
        ];
        let words = self.program.words();
        let is_named = |name| {
            words.iter().any(|word| {
                word.rsplit('/')
                    .next()
                    .is_some_and(|it| it.starts_with(name))
            })
        };
        match self.kind {
            Kind::Claude => &CLAUDE,
            Kind::Codex => &CODEX,
            Kind::Hermes => &HERMES,
            Kind::Acp | Kind::Command => names
                .into_iter()
                .find(|(name, _)| is_named(*name))
                .map_or(&UNKNOWN, |(_, layout)| layout),
        }
    }

    /// The operator's folder for the agent, as this process's environment has it.
    pub fn users_folder(&self) -> Option<PathBuf> {
        let (layout, value) = (self.layout(), |name| {
            self.program.variable(name).filter(|it| !it.is_empty())
        });
        let named = value(layout.variable).filter(|_| layout.variable != "HOME");
        let folder = named
            .map(PathBuf::from)
            .or_else(|| Some(Path::new(&value("HOME")?).join(layout.usual)))?;
        std::path::absolute(folder).ok()
    }

    /// `None` for an agent that onit knows only by its protocol.
    pub fn session_files(&self) -> Option<SessionFiles> {
        let home = match self.kind {
            Kind::Claude | Kind::Codex => self.users_folder()?,
            Kind::Hermes => self.conversation_folder.clone()?,
            Kind::Acp | Kind::Command => return None,
        };
        Some(SessionFiles {
            home,
            names: self.layout().sessions,
        })
    }
}
