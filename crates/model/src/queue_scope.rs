//! The queues to which a user or a token is confined.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::text::quoted;
use crate::{DetailFields, Error, JobRef, JobState, LogEntry, QueueName, Result, details};

/// Names of queues, in which `*` stands for any text, such as `emails,billing-*`. The default has every queue.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueScope(Option<Arc<[String]>>);

impl QueueScope {
    pub const EVERYTHING: &'static Self = &Self(None);

    pub fn only(queue: &QueueName) -> Self {
        Self(Some([queue.to_string()].into()))
    }

    /// Whether no queues were named. That differs from `*` for a worker's token, which may then add only to its job's queue.
    pub fn is_unset(&self) -> bool {
        self.0.is_none()
    }

    pub fn is_everything(&self) -> bool {
        self.0.as_ref().is_none_or(|patterns| patterns.iter().any(|pattern| pattern == "*"))
    }

    pub fn has(&self, queue: impl AsRef<str>) -> bool {
        self.0.as_ref().is_none_or(|patterns| patterns.iter().any(|pattern| matches(pattern, queue.as_ref())))
    }

    pub fn has_all<'a>(&self, queues: impl IntoIterator<Item = &'a QueueName>) -> bool {
        queues.into_iter().all(|queue| self.has(queue))
    }

    /// The queues that are in either.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        let join = |(one, other): (&[String], &[String])| {
            one.iter().chain(other.iter().filter(|pattern| !one.contains(pattern))).cloned().collect()
        };
        Self(self.0.as_deref().zip(other.0.as_deref()).map(join))
    }

    /// Refuses a field of a request that names a queue outside the scope, as if there were no such queue.
    pub fn check(&self, queue: &QueueName) -> Result<()> {
        if self.has(queue) {
            return Ok(());
        }
        Err(Error::invalid(format!("there is no queue named {queue}")).within("queue"))
    }

    /// Whether the job is linked to one in a queue outside the scope.
    pub fn hides_links_of(&self, job: &JobState) -> bool {
        let DetailFields { after, added, added_by, cancelled_by, marks, .. } = &*job.details;
        let links = after.iter().chain(added).chain(added_by).chain(cancelled_by);
        !self.is_unset() && !self.has_all(links.map(|other| &other.queue).chain(&marks.needed_in))
    }

    /// Whether [`hide_in`](Self::hide_in) would change the job.
    pub fn hides_part_of(&self, job: &JobState) -> bool {
        let mut writers = job.worker.iter().chain([&job.queue_id]);
        self.hides_links_of(job) || writers.any(|writer| self.hidden_writer(writer).is_some())
    }

    /// Takes out of a job whatever names a queue outside the scope.
    pub fn hide_in(&self, job: &mut JobState) {
        self.hide_in_writers(job.worker.iter_mut().chain([&mut job.queue_id]));
        if self.hides_links_of(job) {
            let DetailFields { after, added, added_by, cancelled_by, marks, .. } = details::fields_mut(job);
            let is_shown = |other: &JobRef| self.has(&other.queue);
            after.retain(is_shown);
            added.retain(is_shown);
            added_by.take_if(|other| !is_shown(other));
            cancelled_by.take_if(|other| !is_shown(other));
            marks.needed_in.retain(|queue| self.has(queue));
            (marks.watch, marks.ended) = (None, Vec::new());
        }
    }

    pub fn hide_in_log(&self, log: &mut [LogEntry]) {
        self.hide_in_writers(log.iter_mut().map(|entry| &mut entry.queue_id));
    }

    fn hide_in_writers<'a>(&self, writers: impl Iterator<Item = &'a mut Arc<str>>) {
        for writer in writers {
            if let Some(hidden) = self.hidden_writer(writer) {
                *writer = hidden;
            }
        }
    }

    /// A writer's id ends in `:queue:pid:uuid`, and work in one queue can write to a job in another. This gives the id
    /// with `*` for its queue, if that is outside the scope.
    fn hidden_writer(&self, writer: &str) -> Option<Arc<str>> {
        self.0.as_ref()?;
        let mut parts = writer.rsplitn(4, ':');
        let (uuid, pid, queue, start) = (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
        (!self.has(queue)).then(|| format!("{start}:*:{pid}:{uuid}").into())
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between.is_some_and(|text| {
        middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1)).is_some()
    })
}

impl FromStr for QueueScope {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |text: &str| {
            Error::invalid(format!(
                "{} names no queue; write a list such as \"emails,billing-*\"",
                quoted(text)
            ))
        };
        let read = |pattern: &str| match pattern.replace('*', "x").parse::<QueueName>() {
            Ok(_) => Ok(pattern.to_owned()),
            Err(_) => Err(refuse(pattern)),
        };
        let patterns = text.split(',').flat_map(str::split_whitespace);
        let patterns: Arc<[String]> = patterns.map(read).collect::<Result<_>>()?;
        if patterns.is_empty() { Err(refuse(text)) } else { Ok(Self(Some(patterns))) }
    }
}

impl fmt::Display for QueueScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.as_ref().map_or_else(|| "all".to_owned(), |patterns| patterns.join(",")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text_and_nothing_else_is_loose() {
        let scope: QueueScope = " emails, billing-* ,,eu*ab*ba\r\n".parse().unwrap();
        for name in ["emails", "billing-", "billing-eu", "euabba", "eu-ab-ab-ba"] {
            assert!(scope.has(name), "{name}");
        }
        for name in ["Emails", "emails2", "billing", "my-billing-eu", "euaba", "eu-ba-ab"] {
            assert!(!scope.has(name), "{name}");
        }
        for text in ["", " , ", "emails;billing", "billing-?"] {
            assert!(text.parse::<QueueScope>().is_err(), "{text}");
        }
    }
}
