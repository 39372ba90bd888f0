-- Format 3. Times and durations are milliseconds.

CREATE TABLE queues (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE
) STRICT;

-- A claim or a completion rewrites this one row and one index entry, and nothing else.
CREATE TABLE jobs (
    key INTEGER PRIMARY KEY,
    queue INTEGER NOT NULL,
    id BLOB NOT NULL CHECK (length(id) = 16),
    date_created INTEGER NOT NULL,
    unique_key TEXT,
    name TEXT,                              -- NULL when it is the id
    status TEXT NOT NULL,                   -- an unknown one makes the row unreadable; the rest is checked
    priority INTEGER NOT NULL CHECK (priority BETWEEN 10 AND 60 AND priority % 10 = 0),
    date_enable INTEGER NOT NULL,
    date_started INTEGER,
    date_finished INTEGER,
    timeout INTEGER NOT NULL,
    retry_max INTEGER NOT NULL,
    retry_delay INTEGER NOT NULL,
    retry_count INTEGER NOT NULL,
    repeat INTEGER,                         -- NULL never, -1 for ever, or a count
    repeat_delay INTEGER NOT NULL,
    process_count INTEGER NOT NULL,
    pass_backs INTEGER NOT NULL,
    progress REAL NOT NULL,
    writer TEXT,                            -- NULL when it is the worker
    worker TEXT,
    error TEXT,
    log_length INTEGER NOT NULL,            -- with the derived entries
    log_bytes INTEGER NOT NULL,             -- without them
    log_dropped INTEGER NOT NULL,
    early INTEGER NOT NULL,                 -- 1 if it was waiting and not yet due when last looked at
    exponential INTEGER NOT NULL,
    derived INTEGER NOT NULL,               -- the log entries that have no row: 1 the add, 2 the claim, 4 the completion
    result TEXT,                            -- of a derived completion
    failing INTEGER,                        -- if it has a standing error: 1, or 2 if it also repeats

    -- Its place in the list of its status. A pending job's list has a lane for each priority, in claim order.
    lane INTEGER AS (iif(status IN ('waiting', 'failed'), priority, 0)),
    listed INTEGER AS (CASE
        WHEN lane THEN date_enable
        WHEN status = 'active' THEN -coalesce(date_started, date_created)
        ELSE -coalesce(date_finished, date_created)
    END),
    tie INTEGER AS (iif(lane, date_created, 0)),
    CHECK ((retry_max | retry_count | process_count | pass_backs | log_length | log_bytes | log_dropped) >> 32 = 0)
) STRICT;

CREATE UNIQUE INDEX jobs_by_id ON jobs (queue, id);
CREATE INDEX jobs_by_age ON jobs (queue, date_created);
CREATE INDEX jobs_by_status ON jobs (queue, status, lane, listed, tie);
-- Most jobs are in none of these.
CREATE INDEX jobs_by_name ON jobs (queue, name) WHERE name IS NOT NULL;
CREATE INDEX jobs_early ON jobs (queue, date_enable) WHERE early = 1;
CREATE INDEX jobs_failing ON jobs (queue, failing) WHERE failing IS NOT NULL;
CREATE INDEX jobs_by_unique_key ON jobs (queue, unique_key)
    WHERE unique_key IS NOT NULL AND status IN ('waiting', 'active', 'failed');

-- What the add brought. Only an edit of the payload rewrites it.
CREATE TABLE payloads (
    job INTEGER PRIMARY KEY,
    writer TEXT,                            -- these two are of a derived add
    actor TEXT,
    start TEXT,                             -- of a long payload, so that a list need not read it all
    json TEXT NOT NULL,
    native TEXT                             -- the value as RethinkDB held it, if it came from there with a TIME in it
) STRICT;

-- Only results that are too large for the log, or must outlast their entry there.
CREATE TABLE results (
    job INTEGER PRIMARY KEY,
    json TEXT NOT NULL
) STRICT;

-- The entries that are not derived. `seq` counts every entry ever logged for the job. The marker of a trimmed log has -1.
CREATE TABLE log (
    job INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    entry TEXT NOT NULL,
    native TEXT,
    PRIMARY KEY (job, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE counts (
    queue INTEGER NOT NULL,
    status TEXT NOT NULL,
    early INTEGER NOT NULL,
    jobs INTEGER NOT NULL,
    PRIMARY KEY (queue, status, early)
) STRICT, WITHOUT ROWID;

-- The triggers keep the file right if someone changes jobs by hand. Jobdeck turns them off, and does their work once
-- for each batch.
CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
    INSERT INTO counts VALUES (new.queue, new.status, new.early, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;

CREATE TRIGGER job_moved AFTER UPDATE OF status, early ON jobs BEGIN
    UPDATE counts SET jobs = jobs - 1 WHERE queue = old.queue AND status = old.status AND early = old.early;
    INSERT INTO counts VALUES (new.queue, new.status, new.early, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;

CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
    UPDATE counts SET jobs = jobs - 1 WHERE queue = old.queue AND status = old.status AND early = old.early;
    DELETE FROM payloads WHERE job = old.key;
    DELETE FROM results WHERE job = old.key;
    DELETE FROM log WHERE job = old.key;
END;

CREATE TABLE key_values (
    key TEXT NOT NULL PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;

-- The latest commits, through which processes that share the file see each other's changes.
CREATE TABLE commits (
    seq INTEGER PRIMARY KEY,
    origin INTEGER NOT NULL,
    notes TEXT NOT NULL,
    ids BLOB NOT NULL                       -- of the jobs that the notes are about, in their order
) STRICT;
