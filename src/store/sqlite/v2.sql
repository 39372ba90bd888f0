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
