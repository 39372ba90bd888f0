-- Operations, history and whatever else is kept beside the jobs.
CREATE TABLE ledger (
    key TEXT NOT NULL PRIMARY KEY,
    version TEXT NOT NULL,
    body TEXT NOT NULL
) STRICT;

CREATE INDEX jobs_failing ON jobs (queue, repeat)
    WHERE error IS NOT NULL AND (status = 'failed' OR status = 'terminated' OR repeat IS NOT NULL);

ALTER TABLE jobs ADD COLUMN unique_key TEXT;
ALTER TABLE jobs ADD COLUMN exponential INTEGER NOT NULL DEFAULT 0;

-- The same, but for NOT NULL on `jobs`: a constraint that a trigger might break costs each change a journal.
CREATE TEMP TABLE old_counts AS SELECT * FROM counts;
DROP TABLE counts;
CREATE TABLE counts (
    queue INTEGER NOT NULL,
    status TEXT NOT NULL,
    early INTEGER NOT NULL,
    jobs INTEGER,
    PRIMARY KEY (queue, status, early)
) STRICT, WITHOUT ROWID;
INSERT INTO counts SELECT * FROM old_counts;
DROP TABLE old_counts;
