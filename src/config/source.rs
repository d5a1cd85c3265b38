//! Where each key stands in the config file, so that a fault that shows later can name its line.

use std::{collections::BTreeMap, iter};

use sha2::{Digest, Sha256};
use toml::{
    Table, Value,
    de::{DeTable, DeValue},
};

use super::Config;
use crate::base::ConfigError;

/// By dotted name, tables included.
#[derive(Debug, Default)]
pub struct Source(BTreeMap<String, Key>);

#[derive(Debug)]
struct Key {
    line: usize,
    /// `None` for a table. A value may be a secret, and is only ever compared.
    digest: Option<[u8; 32]>,
}

impl Source {
    /// `values` is what `text` parses to.
    pub fn of(text: &str, values: &Table) -> Self {
        let mut source = Self::default();
        let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        if let Ok(table) = DeTable::parse(text) {
            source.add("", table.get_ref(), values, &line_ends);
        }
        source
    }

    /// The keys that only one of the two has, or that differ.
    pub fn changes<'s>(&'s self, other: &'s Self) -> impl Iterator<Item = &'s str> {
        let digest = |source: &Self, name| source.0.get(name).and_then(|key| key.digest);
        let added = other.0.keys().filter(|name| !self.0.contains_key(*name));
        let names = self.0.keys().chain(added).map(String::as_str);
        names.filter(move |name| digest(self, *name) != digest(other, *name))
    }

    fn add(&mut self, prefix: &str, table: &DeTable<'_>, values: &Table, line_ends: &[usize]) {
        for (key, spanned) in table {
            let name = format!("{prefix}{}", key.get_ref());
            let digest = match (spanned.get_ref(), values.get(key.get_ref().as_ref())) {
                (DeValue::Table(inner), Some(Value::Table(values))) => {
                    self.add(&format!("{name}."), inner, values, line_ends);
                    None
                }
                (_, value) => value.map(|it| Sha256::digest(it.to_string()).into()),
            };
            let line = 1 + line_ends.partition_point(|end| *end < key.span().start);
            self.0.insert(name, Key { line, digest });
        }
    }
}

impl Config {
    /// Adds the file's line for the key that an error names, or for the nearest table that the file has.
    pub fn with_line(&self, error: anyhow::Error) -> anyhow::Error {
        let key = error
            .downcast_ref::<ConfigError>()
            .map(|error| error.key.as_str());
        let mut names = iter::successors(key, |name| Some(name.rsplit_once('.')?.0));
        match self
            .file
            .as_ref()
            .zip(names.find_map(|name| self.source.0.get(name)))
        {
            Some((file, key)) => error.context(format!("{}: line {}", file.display(), key.line)),
            None => error,
        }
    }
}
