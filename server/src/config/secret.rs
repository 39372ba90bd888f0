//! Secrets and addresses, which the file may hold itself, or take from a variable or another file.

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use url::Url;

const FORMS: &str = r#"expected text in quotes, { env = "NAME" } or { file = "PATH" }"#;

const ADDRESS: &str =
    r#"expected an address such as https://ops.example.com, or { env = "NAME" } or { file = "PATH" }"#;
/// Stands for a secret that was not read. It is an address too, and one that never resolves.
const UNREAD: &str = "https://unread.invalid";

thread_local! {
    /// The folder of the configuration that is being parsed. Serde passes no context to a value, and a secret must be
    /// read during the parse for its error to get a line.
    static FOLDER: RefCell<Option<PathBuf>> = RefCell::default();
}

/// Runs `parse`, during which the relative path of a secret's file starts from `folder`. With none, no variable
/// or file is read.
pub fn reading_from<T>(folder: Option<&Path>, parse: impl FnOnce() -> T) -> T {
    FOLDER.set(folder.map(Path::to_owned));
    parse()
}

/// Written as `"text"`, `{ env = "NAME" }` or `{ file = "PATH" }`.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// False for the stand-in of a variable or file that this command has no need to read.
    pub(super) fn was_read(&self) -> bool {
        self.0 != UNREAD
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => Ok(Self(text)),
            source => fetch(source).map(Self).map_err(D::Error::custom),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Env(String),
    File(PathBuf),
}

fn fetch(source: toml::Value) -> Result<String, String> {
    let source: Source = source.try_into().map_err(|_| FORMS)?;
    let Some(folder) = FOLDER.with_borrow(Clone::clone) else { return Ok(UNREAD.to_owned()) };
    let (place, text) = match source {
        Source::Env(name) => {
            let text = std::env::var(&name).map_err(|_| "it is not set".to_owned());
            (format!("the variable {name}"), text)
        }
        Source::File(path) => {
            let path = folder.join(path);
            (path.display().to_string(), std::fs::read_to_string(&path).map_err(|error| error.to_string()))
        }
    };
    let text = text.map_err(|cause| format!("cannot read {place}: {cause}"))?;
    // Editors add a line end, and some a byte-order mark. Neither is part of the secret.
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(format!("{place} is empty")),
        text => Ok(text.to_owned()),
    }
}

/// An HTTP or HTTPS address, in any of the forms of a [`Secret`], since a webhook's often is one.
#[derive(Clone, PartialEq, Eq)]
pub struct WebAddress(pub Url);

impl fmt::Debug for WebAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "WebAddress({})", self.0.origin().ascii_serialization())
    }
}

impl<'de> Deserialize<'de> for WebAddress {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let url = Url::parse(Secret::deserialize(deserializer)?.expose())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or_else(|| D::Error::custom(ADDRESS))
    }
}
