//! Telling tests and check scripts by their names.

/// Of a folder, or one of the words in a file's name.
const WORDS: [&str; 11] = [
    "test",
    "tests",
    "spec",
    "specs",
    "conftest",
    "pytest",
    "jest",
    "vitest",
    "testdata",
    "e2e",
    "snapshots",
];
/// As in `LoginTest.java`.
const ENDINGS: [&str; 3] = ["Test", "Tests", "Spec"];
/// A program, and a file that says what it runs.
const SCRIPTS: [(&str, &str); 12] = [
    ("make", "Makefile"),
    ("just", "justfile"),
    ("npm", "package.json"),
    ("pnpm", "package.json"),
    ("yarn", "package.json"),
    ("bun", "package.json"),
    ("tox", "tox.ini"),
    ("nox", "noxfile.py"),
    ("pytest", "pyproject.toml"),
    ("pytest", "setup.cfg"),
    ("rake", "Rakefile"),
    ("mvn", "pom.xml"),
];
const OF_HOOKS: [&str; 4] = [
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".gitleaks.toml",
    ".gitleaksignore",
];

/// `path` is from the folder in which the check's `command` runs.
pub fn is_test_or_script(path: &str, command: &[String]) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_word = |word: &str| WORDS.contains(&&*word.trim_matches('_').to_lowercase());
    let stem = name.split('.').next().unwrap_or(name);
    let is_test = folders
        .split('/')
        .chain(name.split(['.', '_', '-']))
        .any(is_word)
        || ENDINGS.iter().any(|it| stem.ends_with(it));
    let mut words = command
        .iter()
        .flat_map(|it| it.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c)));
    let names_it = |word: &str| {
        word.trim_start_matches("./") == path
            || SCRIPTS.contains(&(word.rsplit('/').next().unwrap_or(word), path))
    };
    is_test || OF_HOOKS.contains(&name) || words.any(names_it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_their_names_and_scripts_by_the_command() {
        let command = ["sh", "-c", "./ci/lint.sh&&.venv/bin/pytest src"].map(String::from);

        for path in [
            "tests/a.rs",
            "src/__tests__/a.js",
            "a_test.go",
            "a.spec.ts",
            "src/LoginTest.java",
            "ci/lint.sh",
            "pyproject.toml",
        ] {
            assert!(is_test_or_script(path, &command), "{path}");
        }
        for path in ["src/latest.py", "contest/a.rs", "Makefile", "lint.sh"] {
            assert!(!is_test_or_script(path, &command), "{path}");
        }
    }
}
