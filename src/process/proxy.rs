//! Keeping a worker's calls to its turn routes, and so its token, away from a proxy.

use super::Program;

/// Programs disagree on which of the two comes first, and some read only one.
pub const EXEMPTIONS: [&str; 2] = ["NO_PROXY", "no_proxy"];
const PROXIES: [&str; 4] = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
const LOOPBACK: [&str; 2] = ["127.0.0.1", "localhost"];

/// Does so even where no proxy is in sight, since an agent's own settings can name one.
pub fn exempt_loopback(mut program: Program) -> Program {
    let [upper, lower] = EXEMPTIONS.map(|name| {
        let list = program.variable(name)?.to_string_lossy().trim().to_owned();
        (!list.is_empty()).then_some(list)
    });
    let lists = [upper.clone().or(lower.clone()), lower.or(upper)].map(Option::unwrap_or_default);
    if lists == ["*", "*"] {
        // Codex takes `*` to cover names and not addresses, and curl knows it only on its own.
        let program = program.without_variables(PROXIES);
        return (EXEMPTIONS.iter()).fold(program, |it, name| it.with_variable(name, "*"));
    }
    for (name, list) in EXEMPTIONS.into_iter().zip(lists) {
        program = program.with_variable(name, with_loopback(&list));
    }
    program
}

/// A list of exempt hosts, with those of loopback added.
pub fn with_loopback(list: &str) -> String {
    let hosts = list.split(',').map(str::trim);
    let mut hosts: Vec<_> = hosts.filter(|host| !host.is_empty()).collect();
    for host in LOOPBACK {
        if !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    hosts.join(",")
}
