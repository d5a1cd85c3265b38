//! A Hermes can search every session and memory in its home, so conversations do not share one.

use std::{
    fs::{self, DirBuilder},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, symlink},
    path::Path,
};

use tempfile::NamedTempFile;

use super::variables;

/// Settings and logins. They are linked because a copy of a login stops working when either is refreshed.
const SHARED: [&str; 8] = [
    "config.yaml",
    "SOUL.md",
    "plugins",
    ".anthropic_oauth.json",
    "auth.json",
    "auth.lock",
    "mcp-tokens",
    "shared",
];

/// Makes `home` if need be, and brings its links and copies up to date with what the user has.
pub fn prepare(home: &Path, users_home: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(home)?;
    for name in SHARED {
        let (original, link) = (users_home.join(name), home.join(name));
        if !original.exists() {
            if link.is_symlink() {
                fs::remove_file(link).or_else(ignore_missing)?;
            }
        } else if !link.is_dir() || link.is_symlink() {
            fs::remove_file(&link).or_else(ignore_missing)?;
            symlink(original, link)?;
        }
    }
    for name in variables::FILES {
        replace(home, name, &variables::copy_of(&users_home.join(name))?)?;
    }
    Ok(())
}

/// In one step, and never through a link to the user's own file.
fn replace(home: &Path, name: &str, text: &str) -> io::Result<()> {
    if text.is_empty() {
        return fs::remove_file(home.join(name)).or_else(ignore_missing);
    }
    let mut draft = NamedTempFile::new_in(home)?;
    draft.write_all(text.as_bytes())?;
    draft.persist(home.join(name))?;
    Ok(())
}

fn ignore_missing(error: io::Error) -> io::Result<()> {
    match error.kind() {
        io::ErrorKind::NotFound => Ok(()),
        _ => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linked_env_file_gives_way_to_a_copy_that_follows_the_original() -> io::Result<()> {
        let (users, home) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let (original, copy) = (users.path().join(".env"), home.path().join(".env"));
        fs::write(&original, "A=1\nINKBOX_API_KEY=2\n")?;
        symlink(&original, &copy)?;

        prepare(home.path(), users.path())?;
        assert_eq!(fs::read_to_string(&copy)?, "A=1\n");
        assert_eq!(fs::read_to_string(&original)?, "A=1\nINKBOX_API_KEY=2\n");

        fs::remove_file(original)?;
        prepare(home.path(), users.path())?;
        assert!(!copy.exists());
        Ok(())
    }

    #[test]
    fn a_home_follows_the_users_login_and_shares_no_sessions() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let (users, home) = (folder.path().join("user"), folder.path().join("a/b"));
        fs::create_dir(&users)?;
        fs::write(users.join("state.db"), "sessions")?;
        prepare(&home, &users)?;
        assert_eq!(fs::read_dir(&home)?.count(), 0);

        fs::write(home.join("auth.json"), "what Hermes made")?;
        fs::write(users.join("auth.json"), "a login")?;
        prepare(&home, &users)?;
        assert_eq!(fs::read_to_string(home.join("auth.json"))?, "a login");

        fs::remove_file(users.join("auth.json"))?;
        prepare(&home, &users)?;
        assert_eq!(fs::read_dir(&home)?.count(), 0);
        Ok(())
    }
}
