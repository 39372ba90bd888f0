-- Format 3. Times and durations are milliseconds.

CREATE TABLE queues (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    lanes INTEGER NOT NULL DEFAULT 0,       -- 1 if `lanes` is kept for it, and 2 if that includes its groups' order
    journal INTEGER NOT NULL DEFAULT 0      -- the `seq` of its first row in `journal`, or 0 if it has none
) STRICT;

-- What an add brings. It is written once, unless the payload is edited.
CREATE TABLE jobs (
    key INTEGER PRIMARY KEY,
    queue INTEGER NOT NULL,
    id BLOB NOT NULL,
    date_created INTEGER NOT NULL,
    writer TEXT,                            -- these two are of the log's first entry, if that is derived
    actor TEXT,
    preview TEXT,                           -- of a long payload, so that a list need not read it all
    payload TEXT NOT NULL,
    native TEXT                             -- the payload as RethinkDB held it, if it came from there with a TIME in it
) STRICT;

CREATE UNIQUE INDEX jobs_by_id ON jobs (queue, id);
CREATE INDEX jobs_by_age ON jobs (queue, date_created);

-- What changes. A claim or a completion rewrites this one narrow row and one index entry, and nothing else.
CREATE TABLE states (
    key INTEGER PRIMARY KEY,                -- the job's
    queue INTEGER NOT NULL,
    status TEXT NOT NULL,
    state BLOB NOT NULL,                    -- all the rest, packed. The columns below are worked out from these two
    list INTEGER NOT NULL,                  -- 256 times the queue, plus a number for its status and any priority
    listed INTEGER NOT NULL,                -- its date there
    tie INTEGER NOT NULL,                   -- when it was added if it is pending, else its negated key
    name TEXT,                              -- unless that is the id
    held_key TEXT,                          -- its unique key, while it is unfinished
    failing INTEGER,                        -- if it has a standing error: 1, or 2 if it also repeats
    early INTEGER                           -- when it falls due, if it was waiting for that when last looked at
) STRICT;

-- This serves the lists and the claims. A pending job's list has one priority, and is in claim order.
CREATE INDEX states_by_list ON states (list, listed, tie);
-- Most jobs are in none of these.
CREATE INDEX states_by_name ON states (queue, name) WHERE name IS NOT NULL;
CREATE INDEX states_by_held_key ON states (queue, held_key) WHERE held_key IS NOT NULL;
CREATE INDEX states_failing ON states (queue, failing) WHERE failing IS NOT NULL;
CREATE INDEX states_early ON states (queue, early) WHERE early IS NOT NULL;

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

-- Finds jobs by the jobs that they wait for, and by their workflows. A plain job has no row here.
CREATE TABLE links (
    queue INTEGER NOT NULL,
    kind INTEGER NOT NULL,                  -- 0 if the job waits for the target, 1 if it may watch it, 2 if that is its workflow
    target BLOB NOT NULL,
    position INTEGER NOT NULL,              -- in the workflow
    job INTEGER NOT NULL,
    PRIMARY KEY (queue, kind, target, position, job)
) STRICT, WITHOUT ROWID;

-- Finds the jobs that have yet to start by their groups. It is kept only for queues that use groups.
CREATE TABLE lanes (
    queue INTEGER NOT NULL,
    lane INTEGER NOT NULL,                  -- a pending job's priority; 0 for its group's order; 1 for a blocked job
    group_name TEXT NOT NULL,               -- empty for none
    due INTEGER NOT NULL,                   -- 0 unless the lane is a priority
    place INTEGER NOT NULL,
    job INTEGER NOT NULL,
    has_failed INTEGER NOT NULL,
    PRIMARY KEY (queue, lane, group_name, due, place, job)
) STRICT, WITHOUT ROWID;

-- The latest states of jobs whose groups take turns, until they are folded into `states`.
CREATE TABLE journal (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    queue INTEGER NOT NULL,
    entries BLOB NOT NULL                   -- one batch: each job's key, status and packed state
) STRICT;

CREATE TABLE counts (
    list INTEGER PRIMARY KEY,
    jobs INTEGER NOT NULL,
    early INTEGER NOT NULL                  -- how many of them have `early` set
) STRICT;

-- The triggers keep the file right if someone deletes a job or sets a status by hand. Jobdeck turns them off, and
-- counts once for each batch. Lanes are built anew when they are next needed.
CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
    DELETE FROM states WHERE key = old.key;
    DELETE FROM results WHERE job = old.key;
    DELETE FROM log WHERE job = old.key;
END;

CREATE TRIGGER state_removed AFTER DELETE ON states BEGIN
    UPDATE counts SET jobs = jobs - 1, early = early - (old.early IS NOT NULL) WHERE list = old.list;
    DELETE FROM jobs WHERE key = old.key;
    UPDATE queues SET lanes = 0 WHERE key = old.queue AND lanes > 0;
END;

-- The job's place in a list cannot be worked out here, so it goes to the list of unreadable rows.
CREATE TRIGGER status_set AFTER UPDATE OF status ON states WHEN old.status <> new.status BEGIN
    UPDATE counts SET jobs = jobs - 1, early = early - (old.early IS NOT NULL) WHERE list = old.list;
    UPDATE states SET list = list | 255, held_key = NULL, failing = NULL, early = NULL WHERE key = old.key;
    INSERT INTO counts VALUES (old.list | 255, 1, 0) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
    UPDATE queues SET lanes = 0 WHERE key = old.queue AND lanes > 0;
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
