-- What is left to do once the jobs are copied.
INSERT INTO queues (key, name) SELECT key, name FROM old_queues;
INSERT INTO results SELECT job, json FROM old_results;

-- An index takes the place of the reservations of unique keys.
INSERT INTO key_values SELECT key, body FROM ledger WHERE key NOT GLOB 'unique/*';
INSERT INTO key_values SELECT iif(kind = 'queues', 'queue/', 'worker/') || id, json FROM records
    WHERE kind IN ('queues', 'workers');

DROP TABLE ledger;
DROP TABLE records;
DROP TABLE old_queues;
DROP TABLE old_jobs;
DROP TABLE old_payloads;
DROP TABLE old_results;
DROP TABLE old_log;
