//! What an environment variable's name says about it.

const SECRET_NAMES: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL"];

/// Whether a variable configures onit. It may then hold a secret, so no worker inherits it.
pub fn is_own_variable(name: &str) -> bool {
    name.starts_with("INKBOX_") || name == OPERATOR_VARIABLE || section_and_key(name).is_some()
}

/// The two parts of `ONIT_SECTION__KEY`.
pub fn section_and_key(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("ONIT_")?.split_once("__")
}

pub fn is_secret_name(variable: &str) -> bool {
    let name = variable.to_uppercase();
    SECRET_NAMES.iter().any(|word| name.contains(word))
}

/// Has an admin token, for the operator's commands.
pub const OPERATOR_VARIABLE: &str = "ONIT_OPERATOR_TOKEN";

/// Has a pod's ticket, which no program in the pod gets.
pub const POD_VARIABLE: &str = "ONIT_POD";
