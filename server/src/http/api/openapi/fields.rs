//! What each field of a request means. A name means the same on every route.

use serde_json::{Value, json};

pub fn schema(name: &str) -> Value {
    let text = |example: &str| json!({"type": "string", "examples": [example]});
    let one_of = |choices: &[&str]| json!({"type": "string", "enum": choices, "examples": [choices.first()]});
    let count = |example: u32| json!({"type": "integer", "minimum": 0, "examples": [example]});
    let duration = |example: &str| json!({"type": ["string", "integer"], "examples": [example]});
    let (mut schema, description): (Value, &str) = match name {
        "action" => (one_of(&["retry", "cancel", "delay", "priority", "delete"]), "What to do to each job."),
        "attempt" => (text("19b5c2f1a40-1"), "The token that the claim gave."),
        "backoff" => (one_of(&["linear", "exponential"]), "How the wait before a retry grows."),
        "concurrency" => (count(8), "Jobs at once for each worker. Without it, each has its own."),
        "count" => (count(1), "The most jobs to take, up to 1,000."),
        "cron" => (text("30 2 * * MON-FRI"), "Five fields, or six with seconds first."),
        "cursor" => (text(""), "The `next` of the page before."),
        "data" | "result" => (json!({}), "Any JSON value."),
        "dateEnable" => (text("2030-01-31T09:00:00Z"), "When it is due, with a time zone."),
        "delay" => (duration("90s"), "How long from now it is due: milliseconds, or text."),
        "error" => (text("The server is down"), "Why the attempt failed."),
        "for" => (duration("30m"), "After this long it resumes by itself."),
        "haltOnFailures" => {
            (json!({"type": "boolean"}), "Whether a retry halts when most of its jobs fail again.")
        }
        "id" => {
            (json!({"type": "string", "format": "uuid"}), "Adding a known id returns the job that has it.")
        }
        "ids" => (json!({"type": "array", "items": {"type": "string"}}), "These jobs, instead of a search."),
        "job" => (text(""), "A job's id. Its new log entries come too."),
        "limit" => (count(50), "The most to list or choose."),
        "message" => (text("Sent"), "Up to 16 KiB."),
        "missed" => (one_of(&["once", "skip"]), "Whether one late job makes up for missed runs."),
        "name" => (text("Welcome email"), "A label to find the job by."),
        "overlap" => (one_of(&["allow", "skip"]), "What a run does while the last job is unfinished."),
        "payload" => (json!({"examples": [{"to": "ana@example.com"}]}), "Any JSON value, of up to 8 MiB."),
        "period" => (one_of(&["10m", "1h", "1d", "1w"]), "How far back."),
        "perSecond" => (json!({"type": "number"}), "The most jobs to act on in a second."),
        "priority" => (
            json!({"type": ["string", "integer"], "examples": ["high"]}),
            "highest, high, medium, normal, low or lowest; or 10 to 60.",
        ),
        "progress" => (json!({"type": "number", "examples": [42]}), "From 0 to 100."),
        "queue" => (text("emails"), "A queue's name."),
        "reason" => (text("The provider is down"), "Why. It goes in the audit trail."),
        "repeat" => (json!({"type": ["boolean", "integer"]}), "For ever, or this many more times."),
        "repeatDelay" => (duration("1h"), "The wait between repeats."),
        "retryAfter" => (duration("30s"), "Replaces the wait before the next retry."),
        "retryDelay" => (duration("10m"), "What the back-off works from."),
        "retryMax" => (count(3), "Retries after the first attempt."),
        "search" => (text("error:timeout"), "As in the dashboard's search box."),
        "stack" => (text(""), "A trace, to unfold below the error."),
        "status" => (text("terminated"), "A status, or ready, scheduled or all."),
        "timeout" => (duration("5m"), "How long an attempt may go without reporting progress."),
        "timeZone" => (text("Europe/London"), "An IANA name. The default is UTC."),
        "tryFirst" => (count(10), "Stop after this many jobs, to see how they end."),
        "type" => (one_of(&["information", "warning", "error"]), "How serious the entry is."),
        "uniqueKey" => {
            (text("invoice-42"), "While a job with this key is unfinished, adding returns that job.")
        }
        "wait" => (duration("30s"), "How long to wait for a job, up to 5 minutes."),
        "worker" => (text("mailer-1"), "A name that no other worker of the queue has."),
        _ => return json!({}),
    };
    schema["description"] = description.into();
    schema
}
