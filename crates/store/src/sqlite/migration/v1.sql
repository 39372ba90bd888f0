-- Times and durations are milliseconds.

CREATE TABLE queues (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE
) STRICT;

-- The payload and log are apart, so that a change of status rewrites neither.
CREATE TABLE jobs (
    key INTEGER PRIMARY KEY,
    queue INTEGER NOT NULL,
    id TEXT NOT NULL CHECK (id GLOB '????????-????-[1-5]???-[89ab]???-????????????' AND id NOT GLOB '*[^0-9a-f-]*'),
    name TEXT,                              -- NULL when it is the id
    status TEXT NOT NULL,                   -- an unknown one makes the row unreadable; the rest is checked
    priority INTEGER NOT NULL CHECK (priority BETWEEN 10 AND 60 AND priority % 10 = 0),
    date_created INTEGER NOT NULL,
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
    writer TEXT NOT NULL,
    worker TEXT,
    error TEXT,
    log_length INTEGER NOT NULL,
    log_bytes INTEGER NOT NULL,
    log_dropped INTEGER NOT NULL,
    early INTEGER NOT NULL,                 -- 1 if it was waiting and not yet due when last looked at
    listed INTEGER GENERATED ALWAYS AS (CASE
        WHEN status IN ('waiting', 'failed') THEN date_enable
        WHEN status = 'active' THEN -coalesce(date_started, date_created)
        ELSE -coalesce(date_finished, date_created)
    END) VIRTUAL,
    CHECK ((retry_max | retry_count | process_count | pass_backs | log_length | log_bytes | log_dropped) >> 32 = 0)
) STRICT;

CREATE UNIQUE INDEX jobs_by_id ON jobs (queue, id);
CREATE INDEX jobs_by_age ON jobs (queue, date_created);
CREATE INDEX jobs_by_status ON jobs (queue, status, listed);
CREATE INDEX jobs_by_name ON jobs (queue, name) WHERE name IS NOT NULL;
CREATE INDEX jobs_early ON jobs (queue, date_enable) WHERE early = 1;
CREATE INDEX jobs_in_claim_order ON jobs (queue, priority, date_enable, date_created)
    WHERE status = 'waiting' OR status = 'failed';

-- `native` is the value as RethinkDB held it, for a job that came from there with a TIME in it.
CREATE TABLE payloads (
    job INTEGER PRIMARY KEY,
    start TEXT,                             -- of a long one, so that a list need not read it all
    json TEXT NOT NULL,
    native TEXT
) STRICT;

-- Only results that are too large for the log.
CREATE TABLE results (
    job INTEGER PRIMARY KEY,
    json TEXT NOT NULL
) STRICT;

-- `seq` counts every entry ever logged for the job. The marker of a trimmed log has -1.
CREATE TABLE log (
    job INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    entry TEXT NOT NULL,
    native TEXT,
    PRIMARY KEY (job, seq)
) STRICT, WITHOUT ROWID;

-- Kept by triggers, so it stays right even if someone changes jobs by hand.
CREATE TABLE counts (
    queue INTEGER NOT NULL,
    status TEXT NOT NULL,
    early INTEGER NOT NULL,
    jobs INTEGER NOT NULL,
    PRIMARY KEY (queue, status, early)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
    INSERT INTO counts VALUES (new.queue, new.status, new.early, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;

CREATE TRIGGER job_moved AFTER UPDATE OF status, early ON jobs
WHEN old.status <> new.status OR old.early <> new.early BEGIN
    UPDATE counts SET jobs = jobs - 1 WHERE queue = old.queue AND status = old.status AND early = old.early;
    INSERT INTO counts VALUES (new.queue, new.status, new.early, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;

CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
    UPDATE counts SET jobs = jobs - 1 WHERE queue = old.queue AND status = old.status AND early = old.early;
    DELETE FROM payloads WHERE job = old.key;
    DELETE FROM results WHERE job = old.key;
    DELETE FROM log WHERE job = old.key;
END;

CREATE TABLE records (
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (kind, id)
) STRICT, WITHOUT ROWID;

-- The latest commits, through which processes that share the file see each other's changes.
CREATE TABLE commits (
    seq INTEGER PRIMARY KEY,
    origin INTEGER NOT NULL,
    notes TEXT NOT NULL
) STRICT;
