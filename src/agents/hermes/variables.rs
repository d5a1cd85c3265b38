//! Hermes hands what is in its `.env` to every command, and Inkbox's plugin keeps its keys there.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::{
    base::{
        Finding,
        env_file::{self, Entry},
        variables::is_secret_name,
    },
    process::proxy,
};

/// Hermes loads both from its home, over the environment that it was started with.
pub const FILES: [&str; 2] = [".env", ".op.env"];
/// The first would lead back to the user's sessions, and the others around the wall of its commands.
pub const SET_BY_ONIT: [&str; 4] = ["HERMES_HOME", "PATH", "SHELL", "VIRTUAL_ENV"];
const OWN_PREFIXES: [&str; 2] = ["INKBOX_", "ONIT_"];

/// The text of the copy that a caller's Hermes gets. It has no comments, which may hold old keys.
pub fn copy_of(file: &Path) -> io::Result<String> {
    let lines = env_file::read(file)?.into_iter().filter_map(|entry| {
        let (name, value) = (&entry.name, &entry.value);
        if is_own(name) || SET_BY_ONIT.contains(&name.as_str()) {
            return None;
        }
        Some(match entry.unquoted() {
            list if proxy::EXEMPTIONS.contains(&name.as_str()) && list != "*" => {
                format!("{name}={}\n", proxy::with_loopback(list))
            }
            _ => format!(
                "{name}={}\n",
                &value[..run_on_at(&entry).unwrap_or(value.len())]
            ),
        })
    });
    Ok(lines.collect())
}

/// A command can still read the original.
pub fn check(users_home: &Path) -> Vec<Finding> {
    let holds_a_key = |entry: &Entry| {
        let is_key = is_own(&entry.name) && is_secret_name(&entry.name);
        (is_key && !entry.unquoted().is_empty()) || run_on_at(entry).is_some()
    };
    let files = FILES.map(|name| users_home.join(name)).into_iter();
    let exposed = files.filter(|file| {
        file.is_file() && env_file::read(file).is_ok_and(|it| it.iter().any(holds_a_key))
    });
    let warning = |file: PathBuf| {
        Finding::warning(
            format!(
                "{} holds keys of Inkbox's or onit's. Hermes gets a copy without them, \
                 but a command can read the original",
                file.display()
            ),
            "take the INKBOX_ and ONIT_ lines out of it, and set them in onit's environment",
        )
    };
    exposed.map(warning).collect()
}

fn is_own(name: &str) -> bool {
    let name = name.trim_start_matches('"').to_uppercase();
    OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Where one of onit's entries begins inside another's value, as `>>` leaves it in a file that
/// lacked its last line break.
fn run_on_at(entry: &Entry) -> Option<usize> {
    let value = Some(&entry.value).filter(|value| !value.starts_with(['"', '\'']))?;
    let is_in_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    let starts = OWN_PREFIXES.iter().flat_map(|it| value.match_indices(it));
    let starts = starts.map(|(at, _)| at);
    starts
        .filter(|at| value[*at..].trim_start_matches(is_in_name).starts_with('='))
        .min()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_copy_has_no_key_of_inkboxs_or_onits_in_any_form() -> io::Result<()> {
        let home = tempfile::tempdir()?;
        let file = home.path().join(".env");
        let lines = [
            "\u{feff}INKBOX_API_KEY=SECRET",
            "  export INKBOX_SIGNING_KEY = 'SECRET' # new",
            "# INKBOX_API_KEY=SECRET",
            "INKBOX_VAULT_KEY=\"SECRET\nSECRET=SECRET\"",
            "declare -x INKBOX_API_KEY=SECRET",
            "inkbox_api_key=SECRET",
            "ONIT_ADMIN__TOKEN=SECRET\r",
            "HERMES_HOME=/elsewhere",
            "MODEL_KEY=keptINKBOX_API_KEY=SECRET",
            "MY_INKBOX_NOTE=\"two\nlines\"",
            "no_proxy='a.example'",
        ];
        fs::write(&file, lines.join("\n"))?;

        assert_eq!(
            copy_of(&file)?,
            "MODEL_KEY=kept\nMY_INKBOX_NOTE=\"two\nlines\"\nno_proxy=a.example,127.0.0.1,localhost\n"
        );
        assert_eq!(check(home.path()).len(), 1);
        fs::write(
            &file,
            "INKBOX_IDENTITY=coder\nINKBOX_API_KEY=\nMODEL_KEY=kept",
        )?;
        assert_eq!(check(home.path()), []);
        Ok(())
    }
}
