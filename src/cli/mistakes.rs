//! Better advice for the slips that people make on the command line.

use clap::{
    CommandFactory, Error, Parser,
    error::{ContextKind, ContextValue, ErrorKind},
};

use super::{Command, CommandLine, caller::STDIN, choice::agent_named};

/// Exits if the command line is wrong, or asks for help.
pub fn parse() -> CommandLine {
    let parsed = CommandLine::try_parse().map_err(with_better_tip);
    parsed.and_then(check).unwrap_or_else(|error| error.exit())
}

fn check(line: CommandLine) -> Result<CommandLine, Error> {
    let fault = match &line.command {
        Some(_) if line.serve.names_worker_settings() => {
            "--worker, --model and --port go after `serve` or `doctor`".into()
        }
        Some(Command::Send(send)) if send.words.iter().filter(|it| *it != STDIN).count() > 1 => {
            let text = send.words.join(" ").replace('"', "\\\"");
            format!("the text must be one argument. Put it in quotes: onit send \"{text}\"")
        }
        _ => return Ok(line),
    };
    Err(CommandLine::command().error(ErrorKind::TooManyValues, fault))
}

/// clap would have an unknown word or flag put after `--`, where it becomes the served command.
fn with_better_tip(mut error: Error) -> Error {
    let word = match error
        .get(ContextKind::InvalidArg)
        .or(error.get(ContextKind::InvalidSubcommand))
    {
        Some(ContextValue::String(word)) => word.clone(),
        _ => return error,
    };
    if !matches!(
        error.kind(),
        ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand
    ) {
        return error;
    }
    let usage = error.get(ContextKind::Usage).map(ToString::to_string);
    let command = usage.as_deref().and_then(|it| it.split_whitespace().nth(2));
    let program = CommandLine::command();
    let commands = || program.get_subcommands().map(|it| it.get_name());
    let command = commands().find(|name| Some(*name) == command);
    let tip = match (command, agent_named(&word)) {
        (None | Some("serve" | "doctor" | "init"), Some(agent)) => {
            format!(
                "to use that agent: onit {} --worker {agent}",
                command.unwrap_or("serve")
            )
        }
        (Some(command @ ("serve" | "doctor" | "init")), _) if !word.starts_with('-') => {
            format!("a command goes after `--`, as in: onit {command} -- {word}")
        }
        (None, _) if !word.starts_with('-') => {
            match commands().find(|name| name.starts_with(&word) || word.starts_with(name)) {
                Some(name) => format!("you may mean: onit {name}"),
                None => {
                    "`onit --help` lists the commands. To give a task: onit send \"...\"".into()
                }
            }
        }
        (None | Some("serve" | "doctor" | "init"), _) => {
            "`--help` lists the flags. Other settings go in a config file, which `onit init` writes"
                .into()
        }
        _ => return error,
    };
    error.insert(
        ContextKind::Suggested,
        ContextValue::StyledStrs(vec![tip.into()]),
    );
    error
}
