use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use ql2::term::TermType;
use reql::{Command, r};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::RethinkDb;

static SHARED_SERVER: LazyLock<RethinkDb> = LazyLock::new(RethinkDb::start);
static DATABASES: AtomicUsize = AtomicUsize::new(0);

/// An empty store for one test, and a folder for its files.
pub struct TestStore {
    pub url: String,
    folder: TempDir,
    /// On RethinkDB.
    database: Option<String>,
}

impl TestStore {
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { url: format!("sqlite://{}", folder.path().join("jobs.db").display()), folder, database: None }
    }

    pub fn rethinkdb() -> Self {
        let (port, database) =
            (SHARED_SERVER.port, format!("test{}", DATABASES.fetch_add(1, Ordering::Relaxed)));
        let url = format!("rethinkdb://127.0.0.1:{port}/{database}");
        Self { url, folder: TempDir::new().unwrap(), database: Some(database) }
    }

    pub fn is_sqlite(&self) -> bool {
        self.database.is_none()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The file, opened behind Jobdeck's back.
    pub fn sql(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.folder().join("jobs.db")).unwrap()
    }

    /// Runs a query on the database, behind Jobdeck's back.
    pub async fn reql(&self, query: impl FnOnce(Command) -> Command) -> Vec<Value> {
        SHARED_SERVER.reql(self.database.as_ref().expect("this store is not RethinkDB"), query).await
    }

    /// RethinkDB's.
    pub fn port(&self) -> u16 {
        SHARED_SERVER.port
    }

    pub async fn put_rows(&self, table: &str, rows: Vec<Value>) {
        let options = reql::cmd::insert::Options::new().conflict(reql::cmd::Conflict::Replace);
        let result = self.reql(|db| db.table(table).insert(r.args((rows, options)))).await;
        assert_eq!(result[0]["errors"], 0, "{result:?}");
    }

    /// Loads `{TABLE: {indexes: {NAME: FUNCTION}, rows}}`, whose functions are in base64 as `indexStatus` gives them.
    pub async fn restore(&self, tables: &Value) {
        self.reql(|_| r.db_create(self.database.as_deref().unwrap())).await;
        let restore_table = async |(name, table): (&String, &Value)| {
            self.reql(|db| db.table_create(name.as_str())).await;
            for (index, function) in table["indexes"].as_object().unwrap() {
                let arguments = [json!(index), json!({"$reql_type$": "BINARY", "data": function})];
                let create =
                    |db: Command| Command::new(TermType::IndexCreate).with_arg(db.table(name.as_str()));
                self.reql(|db| {
                    arguments.map(Command::from_json).into_iter().fold(create(db), Command::with_arg)
                })
                .await;
            }
            self.reql(|db| Command::new(TermType::IndexWait).with_arg(db.table(name.as_str()))).await;
            self.put_rows(name, table["rows"].as_array().unwrap().clone()).await;
        };
        futures::future::join_all(tables.as_object().unwrap().iter().map(restore_table)).await;
    }

    pub async fn row(&self, table: &str, id: &str) -> Value {
        self.reql(|db| db.table(table).get(id)).await.remove(0)
    }

    /// Gives a job the status "gold", which makes its row unreadable.
    pub async fn spoil(&self, queue: &str, id: &str) {
        if self.is_sqlite() {
            assert_eq!(
                self.sql().execute("UPDATE states SET status = 'gold' WHERE key IN (SELECT key FROM jobs WHERE id = unhex(?, '-'))", [id]),
                Ok(1)
            );
        } else {
            self.reql(|db| db.table(queue).get(id).update(json!({"status": "gold"}))).await;
        }
    }
}

impl Drop for TestStore {
    /// Tables cost the shared server memory and time even when they are idle.
    fn drop(&mut self) {
        if let Some(database) = self.database.take() {
            std::thread::spawn(move || {
                futures::executor::block_on(SHARED_SERVER.try_reql(r.db_drop(database)))
            });
        }
    }
}
