-- Sets the tables of format 2 aside, so that those of format 3 can take their names.
-- In legacy mode a rename neither checks nor rewrites the views that someone else may have made.
PRAGMA legacy_alter_table = ON;
DROP TRIGGER job_added;
DROP TRIGGER job_moved;
DROP TRIGGER job_removed;
DROP INDEX jobs_by_id;
DROP INDEX jobs_by_age;
DROP INDEX jobs_by_status;
DROP INDEX jobs_by_name;
DROP INDEX jobs_early;
DROP INDEX jobs_in_claim_order;
DROP INDEX jobs_failing;
DROP TABLE counts;
DROP TABLE commits;
ALTER TABLE queues RENAME TO old_queues;
ALTER TABLE jobs RENAME TO old_jobs;
ALTER TABLE payloads RENAME TO old_payloads;
ALTER TABLE results RENAME TO old_results;
ALTER TABLE log RENAME TO old_log;
