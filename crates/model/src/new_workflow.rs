//! Jobs that are yet to be added together: a workflow, or those that an attempt adds.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::after::Named;
use crate::input::Fields;
use crate::request::{Request, RequestField, request};
use crate::text::{check_label, quoted};
use crate::{Error, JobId, Json, NewJob, QueueName, Result, Traceparent, WorkflowId, input, names, new_job};

request! {
    /// A new job with its queue.
    #[derive(Debug, Clone, PartialEq)]
    pub struct RoutedJob {
        /// A workflow's job must name it. For a job that an attempt adds, the default is the attempt's own.
        "queue" like "emails" => pub queue: Option<QueueName>,
        ..pub job: NewJob,
    }

    /// Jobs to add together, which may wait for each other. All of them run or none.
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct NewWorkflow {
        /// The jobs by their keys. A job's `after` names others by these keys.
        "jobs" like {"fetch": {"queue": "io", "payload": 17}} => pub(crate) jobs: Vec<(String, RoutedJob)>,
        /// A label to find it by.
        "name" like "video 17" => pub(crate) name: Option<String>,
        /// Adding a known id returns the workflow that has it.
        "id" => pub(crate) id: Option<JobId>,
        /// Any text. Adding it again returns the same workflow, for as long as that is kept.
        "idempotencyKey" => pub(crate) idempotency_key: Option<String>,
        + pub(crate) traceparent: Option<Traceparent>,
    }
}

impl RoutedJob {
    pub fn from_request(text: &str) -> Result<Self> {
        let Self { queue, job } = Self::read(text)?;
        Ok(Self { queue, job: job.tidied()? })
    }

    /// Refuses a job that could not be stored, or that has what only a job on its own may have.
    pub fn check(&self, storable: impl Fn(&Json) -> Result<()>) -> Result<()> {
        let job = &self.job;
        let refused = [
            ("id", job.id.is_some()),
            ("uniqueKey", job.unique_key.is_some()),
            ("idempotencyKey", job.idempotency_key.is_some()),
            ("repeat", job.settings.repeats()),
        ];
        match refused.into_iter().find(|(_, is_given)| *is_given) {
            Some((field, _)) => {
                Err(Error::invalid("is not for a workflow's job, or one that a job adds").within(field))
            }
            None => new_job::check(job, storable),
        }
    }
}

impl RequestField for Vec<RoutedJob> {
    #[cfg(feature = "schema")]
    type Schema = Vec<<RoutedJob as Request>::Schema>;
    #[cfg(not(feature = "schema"))]
    type Schema = ();

    fn read(fields: &Fields<'_>, key: &str) -> Result<Self> {
        fields.items(key, |job| RoutedJob::from_request(job.get()))
    }
}

/// Reads an object's entries in the order in which they are written, with any key that comes twice.
struct Entries;

impl<'a> Visitor<'a> for Entries {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect()
    }
}

impl RequestField for Vec<(String, RoutedJob)> {
    #[cfg(feature = "schema")]
    type Schema = HashMap<String, <RoutedJob as Request>::Schema>;
    #[cfg(not(feature = "schema"))]
    type Schema = ();

    fn read(fields: &Fields<'_>, field: &str) -> Result<Self> {
        let entries = serde_json::Deserializer::from_str(fields.raw(field).unwrap_or_default())
            .deserialize_map(Entries)
            .map_err(|_| Error::invalid("must be an object, with each job under its key").within(field))?;
        input::check_job_count(entries.len()).map_err(|error| error.within(field))?;
        let read = |(key, job): (String, &RawValue)| {
            let job = RoutedJob::from_request(job.get()).map_err(|error| at_key(error, &key))?;
            Ok((key.trim().to_owned(), job))
        };
        entries.into_iter().map(read).collect()
    }
}

/// Says which job of a workflow an error is about.
pub fn at_key(error: Error, key: &str) -> Error {
    error.within(format!("jobs.{}", crate::text::cut(key, 80)))
}

impl NewWorkflow {
    /// A workflow with no jobs yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a job, which others can name by `key` in their [`after`](NewJob::after). Fails if `queue` is no valid name.
    pub fn job(mut self, key: impl AsRef<str>, queue: impl AsRef<str>, job: NewJob) -> Result<Self> {
        let routed = RoutedJob { queue: Some(queue.as_ref().parse()?), job };
        self.jobs.push((key.as_ref().trim().to_owned(), routed));
        Ok(self)
    }

    /// A label to find the workflow by.
    #[must_use]
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Chooses the id. Adding a known id adds nothing, so a caller can safely try again.
    #[must_use]
    pub fn id(self, id: WorkflowId) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Like [`id`](Self::id), with any text, such as an order number.
    #[must_use]
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }

    /// The [`traceparent`](NewJob::traceparent) of each job that has none of its own.
    #[must_use]
    pub fn traceparent(self, traceparent: Traceparent) -> Self {
        Self { traceparent: Some(traceparent), ..self }
    }

    /// Reads `{"name": ..., "jobs": {KEY: {"queue": ..., "payload": ..., "after": [KEY]}}}`.
    pub fn from_request(text: &str) -> Result<Self> {
        Self::read(text)
    }
}

/// The queues that its jobs name.
pub fn queues(workflow: &NewWorkflow) -> BTreeSet<QueueName> {
    workflow.jobs.iter().filter_map(|(_, job)| job.queue.clone()).collect()
}

/// A workflow that has been checked.
pub struct Plan {
    pub id: Option<WorkflowId>,
    pub name: Option<String>,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub key: String,
    pub queue: QueueName,
    /// Its own `after` has only the jobs outside the workflow.
    pub job: NewJob,
    /// The steps that it waits for, by their indexes.
    pub after: Vec<usize>,
}

/// Checks the workflow, and resolves its keys. `storable` is the store's own check of a value.
pub fn plan(workflow: NewWorkflow, storable: impl Fn(&Json) -> Result<()>) -> Result<Plan> {
    let NewWorkflow { jobs, name, id, idempotency_key, traceparent } = workflow;
    check_label("name", name.as_deref())?;
    let id = names::chosen_id(id, idempotency_key.as_deref(), "")?;
    input::check_job_count(jobs.len()).map_err(|error| error.within("jobs"))?;
    if jobs.is_empty() {
        return Err(Error::invalid("a workflow needs at least one job").within("jobs"));
    }
    let mut indexes: HashMap<String, usize> = HashMap::new();
    for (index, (key, _)) in jobs.iter().enumerate() {
        check_label("jobs", Some(key))?;
        if key.is_empty() || indexes.insert(key.clone(), index).is_some() {
            return Err(
                Error::invalid(format!("the key {} is blank, or comes twice", quoted(key))).within("jobs")
            );
        }
    }
    let step = |(key, routed): (String, RoutedJob)| {
        let in_step = |error: Error| at_key(error, &key);
        routed.check(&storable).map_err(in_step)?;
        let RoutedJob { queue, mut job } = routed;
        let queue = queue.ok_or_else(|| in_step(Error::invalid("is required").within("queue")))?;
        let (mut after, mut named): (Vec<usize>, HashSet<usize>) = Default::default();
        for other in job.after.take().unwrap_or_default() {
            match &other.0 {
                Named::Text(key) if let Some(index) = indexes.get(key) => {
                    after.extend(named.insert(*index).then_some(index))
                }
                Named::Text(key) if key.parse::<JobId>().is_err() => {
                    let cause = format!("the workflow has no job with the key {}", quoted(key));
                    return Err(in_step(Error::invalid(cause).within("after")));
                }
                _ => job.after.get_or_insert_default().push(other),
            }
        }
        Ok(Step { key, queue, job: new_job::added_in(job, traceparent), after })
    };
    let steps: Vec<Step> = jobs.into_iter().map(step).collect::<Result<_>>()?;
    refuse_cycle(&steps)?;
    Ok(Plan { id, name: name.map(|name| name.trim().to_owned()), steps })
}

/// Takes away the steps that wait for none that is left. Any that remain are in a cycle, or behind one.
fn refuse_cycle(steps: &[Step]) -> Result<()> {
    let mut waits_for: Vec<usize> = steps.iter().map(|step| step.after.len()).collect();
    let mut dependants: Vec<Vec<usize>> = vec![Vec::new(); steps.len()];
    for (index, step) in steps.iter().enumerate() {
        step.after.iter().for_each(|before| dependants[*before].push(index));
    }
    let mut free: Vec<usize> = (0..steps.len()).filter(|index| waits_for[*index] == 0).collect();
    while let Some(index) = free.pop() {
        for dependant in &dependants[index] {
            waits_for[*dependant] -= 1;
            free.extend((waits_for[*dependant] == 0).then_some(dependant));
        }
    }
    let remains = |index: &usize| waits_for[*index] > 0;
    let next = |index: &usize| steps[*index].after.iter().copied().find(remains);
    // A walk as long as there are steps must end inside a cycle.
    let Some(start) = std::iter::successors((0..steps.len()).find(remains), next).nth(steps.len()) else {
        return Ok(());
    };
    let others = std::iter::successors(next(&start), next).take_while(|index| *index != start);
    let keys: Vec<String> =
        [start].into_iter().chain(others).chain([start]).map(|index| quoted(&steps[index].key)).collect();
    let cycle = crate::text::cut(&keys.join(" waits for "), 1000);
    Err(Error::invalid(format!("there is a cycle: {cycle}")).within("jobs"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planned(jobs: &str) -> Result<Plan> {
        plan(NewWorkflow::from_request(&format!(r#"{{"jobs": {{{jobs}}}}}"#))?, |_| Ok(()))
    }

    fn job(key: &str, more: &str) -> String {
        format!(r#""{key}": {{"queue": "q", "payload": 1{more}}}"#)
    }

    #[test]
    fn jobs_keep_their_written_order_and_name_each_other_once() {
        let jobs = [job("z", ""), job(" a ", r#", "after": ["z", " z"]"#), job("m", r#", "after": "a""#)];
        let steps = planned(&jobs.join(",")).unwrap().steps;
        let read: Vec<_> = steps.iter().map(|step| (step.key.as_str(), &step.after[..])).collect();
        assert_eq!(read, [("z", &[][..]), ("a", &[0]), ("m", &[1])]);
    }

    #[test]
    fn a_refusal_names_the_job_and_the_cause() {
        let after = |key: &str, other: &str| job(key, &format!(r#", "after": ["{other}"]"#));
        for (jobs, expected) in [
            (vec![], "at least one job"),
            (vec![after("a", "b")], r#"jobs.a.after: the workflow has no job with the key "b""#),
            (vec![after("a", "a")], r#"cycle: "a" waits for "a""#),
            (
                vec![after("x", "a"), after("a", "b"), after("b", "a")],
                r#"cycle: "a" waits for "b" waits for "a""#,
            ),
            (vec![job("a", ""), job("a", "")], "comes twice"),
            (vec![job("a", r#", "repeat": true"#)], "jobs.a.repeat: is not for"),
            (vec![job("a", r#", "uniqueKey": "k""#)], "jobs.a.uniqueKey: is not for"),
            (vec![r#""a": {"payload": 1}"#.to_owned()], "jobs.a.queue: is required"),
        ] {
            let error = planned(&jobs.join(",")).err().unwrap().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
