use std::time::Duration;

use super::{Config, load};

fn load(text: &str, variables: &[(&str, &str)]) -> Result<Config, String> {
    let variables = variables
        .iter()
        .map(|&(name, value)| (name.into(), value.into()));
    let config = load::parse(text).and_then(|(table, _)| load::with_overrides(table, variables));
    let mut config = config.map_err(|error| format!("{error:#}"))?;
    config.resolve_agents().unwrap();
    Ok(config)
}

#[test]
fn a_file_saved_on_windows_loads_the_same() {
    let clean = "[worker]\ncommand = [\"café\"]\n[progress]\ninterval_seconds = 7\n";
    let saved = format!(
        "\u{feff}{}",
        clean.replace('\n', " \r\n").replace(" = ", "\t=  ")
    );
    assert_eq!(
        format!("{:?}", load(&saved, &[]).unwrap()),
        format!("{:?}", load(clean, &[]).unwrap())
    );
}

#[test]
fn an_error_names_the_key_and_line_and_shows_no_secret() {
    let error = load("[admin]\n\ntokn = \"hunter2\"", &[]).unwrap_err();
    assert!(
        error.contains("line 3") && error.contains("tokn"),
        "{error}"
    );
    for text in [
        "[admin]\ntokn = \"hunter2\"",
        "[admin]\ntoken = hunter2",
        "[admin]\ntoken = [\"hunter2\"]",
    ] {
        assert!(!load(text, &[]).unwrap_err().contains("hunter2"));
    }
}

#[test]
fn a_variable_takes_the_type_of_its_key() {
    let variables = [
        ("ONIT_ADMIN__TOKEN", "12345"),
        ("ONIT_WORKER__MAX_ATTEMPTS", "7"),
        ("ONIT_WORKER__COMMAND", r#"["wc", "-w"]"#),
        ("INKBOX_A2A_PROGRESS_INTERVAL_SECONDS", "60.0"),
    ];
    let config = load("[worker]\nmax_attempts = 1", &variables).unwrap();
    assert_eq!(config.admin.token.as_ref().unwrap().expose(), "12345");
    assert_eq!(config.agents().next().unwrap().worker.command, ["wc", "-w"]);
    let policy = config.agents().next().unwrap().settings().policy;
    assert_eq!((policy.max_attempts, policy.interval_seconds), (7, 60));
}

#[test]
fn a_bad_variable_is_named() {
    for (name, value) in [
        ("ONIT_WORKER__NOPE", "1"),
        ("ONIT_AUTHORITY__RETRY_SECONDS", "0"),
    ] {
        assert!(load("", &[(name, value)]).unwrap_err().contains(name));
    }
}

#[test]
fn onit_polls_faster_where_webhooks_cannot_reach_it() {
    let sweep = |variables| {
        load("[authority]\nkind = \"inkbox\"", variables)
            .unwrap()
            .agents()
            .next()
            .unwrap()
            .settings()
            .sweep_interval
    };
    assert_eq!(
        sweep(&[("INKBOX_SIGNING_KEY", "k")]),
        Duration::from_secs(10)
    );
    let reachable = [
        ("INKBOX_SIGNING_KEY", "k"),
        ("INKBOX_PUBLIC_URL", "https://a.example"),
    ];
    assert_eq!(sweep(&reachable), Duration::from_secs(60));
}

#[test]
fn an_accent_in_another_encoding_is_named_by_its_line() {
    let error = load::as_text(b"[card]\nname = 'Caf\xe9'").unwrap_err();
    assert!(error.to_string().starts_with("line 2: it is not UTF-8"));
}
