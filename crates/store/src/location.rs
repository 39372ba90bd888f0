//! Store URLs.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use jobdeck_model::text::quoted;
use jobdeck_model::{Error, QueueName, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const FORMS: &str = "use sqlite://PATH or rethinkdb://[user:password@]host[:port]/database";
const DEFAULT_PORT: u16 = 28015;
const DEFAULT_DATABASE: &str = "rjqJobQueue";

/// Where a store is. It shows itself without the password.
#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    Sqlite(PathBuf),
    RethinkDb(Address),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    pub hosts: Vec<(String, u16)>,
    pub user: String,
    pub password: String,
    pub database: String,
    /// The replicas and shards of the tables that Jobdeck creates.
    pub replicas: u8,
    pub shards: u8,
}

impl Location {
    /// A URL that works from any folder, with everything but the password.
    pub fn for_other_programs(&self) -> std::io::Result<String> {
        Ok(match self {
            Self::Sqlite(path) => Self::Sqlite(std::path::absolute(path)?).to_string(),
            Self::RethinkDb(address @ Address { user, replicas, shards, .. }) => {
                let with_user = format!("://{}@", utf8_percent_encode(user, NON_ALPHANUMERIC));
                format!(
                    "{}?replicas={replicas}&shards={shards}",
                    address.to_string().replacen("://", &with_user, 1)
                )
            }
        })
    }

    /// The database's name, as it appears in a writer's id.
    pub fn database(&self) -> String {
        match self {
            Self::Sqlite(path) => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            Self::RethinkDb(address) => address.database.clone(),
        }
    }
}

/// No error repeats the whole URL, which may hold a password.
impl FromStr for Location {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        let invalid = |cause: String| Error::invalid(format!("{cause}; {FORMS}")).within("store");
        let (scheme, rest) = url.trim().split_once("://").ok_or_else(|| invalid("not a URL".to_owned()))?;
        match scheme.to_lowercase().as_str() {
            "sqlite" if matches!(rest, "" | ":memory:") => Err(invalid("SQLite needs a file".to_owned())),
            "sqlite" => Ok(Self::Sqlite(rest.into())),
            "rethinkdb" => address(rest).map(Self::RethinkDb).map_err(invalid),
            _ => Err(invalid(format!("{} is no kind of store", quoted(scheme)))),
        }
    }
}

fn address(text: &str) -> Result<Address, String> {
    let (credentials, place) = text.rsplit_once('@').unwrap_or(("admin", text));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (place, settings) = place.split_once('?').unwrap_or((place, ""));
    let (mut replicas, mut shards) = (1, 1);
    for setting in settings.split('&').filter(|setting| !setting.is_empty()) {
        let (name, count) = setting.split_once('=').unwrap_or((setting, ""));
        match (name.trim().to_lowercase().as_str(), count.trim().parse()) {
            ("replicas", Ok(count @ 1..)) => replicas = count,
            ("shards", Ok(count @ 1..=64)) => shards = count,
            _ => return Err("the settings after ? are replicas=1..255 and shards=1..64".to_owned()),
        }
    }
    let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
    let database =
        Some(database.trim_end_matches('/')).filter(|name| !name.is_empty()).unwrap_or(DEFAULT_DATABASE);
    if !database.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
        return Err("a database's name may hold only letters, digits, _ and -".to_owned());
    }
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Ok(Address {
        hosts: hosts.split(',').map(|text| host(text.trim())).collect::<Result<_, _>>()?,
        user: decoded(user),
        password: decoded(password),
        database: database.to_owned(),
        replicas,
        shards,
    })
}

fn host(text: &str) -> Result<(String, u16), String> {
    let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((name, port)) => (name, port.parse().map_err(|_| "a port must be a number up to 65535")?),
        None => (text, DEFAULT_PORT),
    };
    match name.trim_matches(['[', ']']) {
        "" => Err("a host is missing".to_owned()),
        name => Ok((name.to_owned(), port)),
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |(name, port): &(String, u16)| {
            if name.contains(':') { format!("[{name}]:{port}") } else { format!("{name}:{port}") }
        };
        let hosts: Vec<String> = self.hosts.iter().map(shown).collect();
        write!(f, "rethinkdb://{}/{}", hosts.join(","), self.database)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "sqlite://{}", path.display()),
            Self::RethinkDb(address) => address.fmt(f),
        }
    }
}

/// A new id for something that writes jobs, as `host:database:queue:pid:uuid`.
pub fn writer_id(database: &str, queue: &QueueName) -> Arc<str> {
    let host = gethostname::gethostname();
    format!("{}:{database}:{queue}:{}:{}", host.display(), std::process::id(), uuid::Uuid::new_v4()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_address_is_read_and_shown_without_its_password() {
        let location: Location =
            " RethinkDB://ops:p%40ss@w/rd@a:1, b,[::1]:2/Jobs/?Replicas=3&shards=2 ".parse().unwrap();
        let Location::RethinkDb(address) = &location else { panic!("not RethinkDB") };
        assert_eq!((address.user.as_str(), address.password.as_str()), ("ops", "p@ss@w/rd"));
        assert_eq!((address.replicas, address.shards), (3, 2));
        assert_eq!(location.to_string(), "rethinkdb://a:1,b:28015,[::1]:2/Jobs");
        assert_eq!(
            location.for_other_programs().unwrap(),
            "rethinkdb://ops@a:1,b:28015,[::1]:2/Jobs?replicas=3&shards=2"
        );
    }

    #[test]
    fn bad_urls_name_the_cause_and_not_the_password() {
        for (url, cause) in [
            ("jobs.db", "not a URL"),
            ("sqlite://", "needs a file"),
            ("postgres://u:secret@h/db", "no kind of store"),
            ("rethinkdb://u:secret@h:port/db", "port"),
            ("rethinkdb://u:secret/db", "port"),
            ("rethinkdb:///db", "host is missing"),
            ("rethinkdb://h/my.db", "letters"),
            ("rethinkdb://h/db?replicas=0", "replicas=1..255"),
        ] {
            let error = url.parse::<Location>().err().unwrap().to_string();
            assert!(error.contains(cause) && !error.contains("secret"), "{error}");
        }
    }
}
