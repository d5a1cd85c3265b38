//! File names that someone else chose.

/// Most file systems allow 255.
const MAX_NAME_BYTES: usize = 200;

/// A name that is safe in a path and, unquoted, in a shell. A long one keeps its extension.
pub fn safe_name(name: &str) -> String {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = name.replace(|c: char| !c.is_alphanumeric() && !".-_".contains(c), "_");
    let name = &name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..];
    match name.trim_start_matches(['.', '-']) {
        "" => "file".into(),
        name => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_one_plain_file_name() {
        for (sent, kept) in [
            ("Résumé v2.pdf", "Résumé_v2.pdf"),
            ("../../etc/passwd", "passwd"),
            ("C:\\Users\\a\\notes.txt", "notes.txt"),
            ("$(reboot)\n\0.sh", "__reboot___.sh"),
            ("..", "file"),
            ("", "file"),
        ] {
            assert_eq!(safe_name(sent), kept);
        }
        let long = safe_name(&("é".repeat(500) + ".json"));
        assert!(long.len() <= MAX_NAME_BYTES && long.ends_with("é.json"));
    }
}
