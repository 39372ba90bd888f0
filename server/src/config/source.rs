//! The text of the configuration, in which each mistake is given its line.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Error, Result, anyhow};
use serde::de::DeserializeOwned;
use toml::de::DeTable;

/// The keys at the top that a reload brings into force. Any other is read only at the start.
const RELOADED: [&str; 7] =
    ["alerts", "defaults", "queues", "schedules", "share_defaults", "shutdown_grace", "webhook_secret"];

#[derive(Clone, Default)]
pub struct Source(pub String);

/// The text may hold secrets.
impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Source(..)")
    }
}

impl Source {
    /// The parser's own report quotes the whole line, which would put a secret in the log. This names only its key.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.0).map_err(|error| {
            let Some(span) = error.span() else { return anyhow!("{}", error.message()) };
            let (line, before) = self.line_at(span.start);
            let is_key = |key: &&str| key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
            let key = before
                .split_once('=')
                .map(|(key, _)| key.trim())
                .filter(is_key)
                .map(|key| format!("{key}: "));
            let column = before.chars().count() + 1;
            anyhow!("line {line}, column {column}: {}{}", key.unwrap_or_default(), error.message())
        })
    }

    /// Places an error in the table at `path`: on the line of its field if that is written there, or else of the table.
    pub fn place(&self, path: &[&str], error: jobdeck::Error) -> Error {
        let field = error.field().and_then(|field| field.split(['.', '[']).next());
        let (document, _) = DeTable::parse_recoverable(&self.0);
        let (mut table, mut offset) = (Some(document.get_ref()), 0);
        for step in path.iter().copied().chain(field) {
            let found = table.and_then(|table| table.iter().find(|(key, _)| key.get_ref().trim() == step));
            let Some((key, value)) = found else { break };
            (table, offset) = (value.get_ref().as_table(), key.span().start);
        }
        let within = if path.is_empty() { String::new() } else { format!(", in [{}]", path.join(".")) };
        anyhow!("line {}{within}: {error}", self.line_at(offset).0)
    }

    /// The keys that differ from those in `started_with`, and that only a restart brings into force.
    pub fn needing_restart(&self, started_with: &Self) -> Result<BTreeSet<String>> {
        let (new, old): (toml::Table, toml::Table) = (self.parse()?, started_with.parse()?);
        let keys = new.keys().chain(old.keys().filter(|key| !new.contains_key(*key)));
        Ok(keys
            .filter(|key| !RELOADED.contains(&key.as_str()) && new.get(*key) != old.get(*key))
            .cloned()
            .collect())
    }

    /// The number of the line that has this byte, and that line up to it.
    fn line_at(&self, offset: usize) -> (usize, &str) {
        let before = self.0.get(..offset).unwrap_or(&self.0).trim_start_matches('\u{feff}');
        (before.matches('\n').count() + 1, before.rsplit('\n').next().unwrap_or_default())
    }
}
