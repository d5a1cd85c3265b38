//! Ids that callers choose. Any text will do, so every way of naming one must take any text.

use url::{Url, form_urlencoded};

/// Ids are indexed, logged and put in the worker's environment, so they must be short.
pub const MAX_BYTES: usize = 1024;

/// Refuses the ids that a URL takes for a step along its path, however they are escaped.
pub fn check_for_url(id: &str, name: &str) -> Result<(), String> {
    match id {
        "" | "." | ".." => Err(format!("{name} cannot be {id:?}, which no URL can name")),
        _ => Ok(()),
    }
}

/// `base`, then the id as one segment, then `ending` as it is.
///
/// `Url`'s own escaping would drop tabs and line breaks, and so name another id.
pub fn url(base: &Url, id: &str, ending: &str) -> Url {
    let escaped: String = form_urlencoded::byte_serialize(id.as_bytes()).collect();
    let (start, id) = (
        base.path().trim_end_matches('/'),
        escaped.replace('+', "%20"),
    );
    let mut url = base.clone();
    url.set_path(&format!("{start}/{id}{ending}"));
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_stays_one_whole_segment() {
        let base = "http://localhost/tasks/".parse().expect("a URL");
        for (id, path) in [
            (".\n.", "/tasks/.%0A.:cancel"),
            ("a/b?c#d", "/tasks/a%2Fb%3Fc%23d:cancel"),
            ("%2e +:", "/tasks/%252e%20%2B%3A:cancel"),
        ] {
            assert_eq!(url(&base, id, ":cancel").path(), path);
        }
    }
}
