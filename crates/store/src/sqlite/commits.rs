//! The change feed on SQLite, which has no way to notify other processes. This process's events are published as they
//! commit. Each commit also leaves short notes in the table `commits`, from which the others make their events.
//!
//! The invariant is that readers get events in the order of the commits, or else a resync. Notes are written in the
//! same transaction as their changes, so no process can see one without the other. The table is a ring, and a process
//! that finds a gap in its numbers has fallen too far behind, so it publishes a resync.

use std::sync::Arc;

use jobdeck_model::stats::Backlog;
use jobdeck_model::{Event, EventCounts, JobEvent, JobId, QueueName, Traffic, Waits, names};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::error::DbResult;
use super::loaded_journals::LoadedJournals;
use super::table::Table;
use crate::feed::Feeds;

/// How many commits the ring keeps at least. A process that falls further behind is told to resync.
const KEPT_COMMITS: i64 = 1024;
/// Old commits are deleted this many at a time, so that most commits need not write the pages that hold them.
const DELETED_AT_ONCE: i64 = 64;
const MOST_NOTES: usize = 1000;

/// What one write has to tell a queue's feed.
#[derive(Default)]
pub(super) struct Happened {
    pub(super) events: Vec<Event>,
    /// How long the jobs that it claimed had been due, which their states no longer say.
    pub(super) waits: Waits,
}

/// What happened. The ids of the jobs that it happened to are stored beside the notes, as bytes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Note {
    /// The same event for this many jobs in a row.
    Jobs(JobEvent, usize),
    Removed,
    Paused,
    Resumed,
    Resync,
    /// Stands for more events than are worth a note each.
    Many(EventCounts, Backlog),
    Waited(Waits),
}

impl Note {
    fn all_of(events: &[Event], ids: &mut Vec<u8>) -> Vec<Self> {
        if events.len() > MOST_NOTES {
            let mut all = Traffic::default();
            all.count_events(events);
            all.backlog.follow(events);
            return vec![Self::Many(all.counts, all.backlog)];
        }
        let mut notes: Vec<Self> = Vec::new();
        for event in events {
            match event {
                Event::Job(kind, job) => {
                    ids.extend(names::id_bytes(&job.id));
                    match notes.last_mut() {
                        Some(Self::Jobs(last, jobs)) if last == kind => *jobs += 1,
                        _ => notes.push(Self::Jobs(*kind, 1)),
                    }
                }
                Event::Removed(id) => {
                    ids.extend(names::id_bytes(id));
                    notes.push(Self::Removed);
                }
                Event::Paused => notes.push(Self::Paused),
                Event::Resumed => notes.push(Self::Resumed),
                _ => notes.push(Self::Resync),
            }
        }
        notes
    }

    fn jobs(&self) -> usize {
        match self {
            Self::Jobs(_, jobs) => *jobs,
            Self::Removed => 1,
            _ => 0,
        }
    }

    /// A job's event carries its state as it is now, which may already be a later one.
    fn events(&self, ids: Vec<JobId>, table: &Table<'_>) -> DbResult<Vec<Event>> {
        Ok(match *self {
            Self::Jobs(kind, _) => {
                let rows = ids.into_iter().filter_map(|id| table.get_readable(id).transpose());
                rows.map(|row| Ok(Event::Job(kind, Arc::new(row?.state)))).collect::<DbResult<_>>()?
            }
            Self::Removed => ids.into_iter().map(Event::Removed).collect(),
            Self::Paused => vec![Event::Paused],
            Self::Resumed => vec![Event::Resumed],
            Self::Resync | Self::Many(..) => vec![Event::Resync],
            Self::Waited(_) => Vec::new(),
        })
    }
}

pub(super) struct Commits {
    feeds: Feeds,
    journals: LoadedJournals,
    origin: i64,
    seen: i64,
}

impl Commits {
    pub(super) fn from_now(db: &Connection, feeds: Feeds, journals: LoadedJournals) -> DbResult<Self> {
        let (origin, seen) =
            db.query_row("SELECT random(), coalesce(max(seq), 0) FROM commits", [], |row| row.try_into())?;
        Ok(Self { feeds, journals, origin, seen })
    }

    pub(super) fn note(&self, db: &Connection, happened: &[(QueueName, Happened)]) -> DbResult<()> {
        if happened.is_empty() {
            return Ok(());
        }
        let mut ids: Vec<u8> = Vec::new();
        let mut notes: Vec<(&QueueName, Vec<Note>)> = Vec::with_capacity(happened.len());
        for (queue, Happened { events, waits }) in happened {
            let mut of_write = Note::all_of(events, &mut ids);
            of_write.extend((waits.count() > 0).then_some(Note::Waited(*waits)));
            notes.push((queue, of_write));
        }
        let mut insert = db.prepare_cached("INSERT INTO commits (origin, notes, ids) VALUES (?, ?, ?)")?;
        let seq = insert.insert(params![self.origin, serde_json::to_string(&notes)?, ids])?;
        if seq % DELETED_AT_ONCE == 0 {
            db.prepare_cached("DELETE FROM commits WHERE seq <= ?")?.execute([seq - KEPT_COMMITS])?;
        }
        Ok(())
    }

    pub(super) fn publish_own(&self, happened: &[(QueueName, Happened)]) {
        for run in happened.chunk_by(|(one, _), (next, _)| one == next) {
            let events: Vec<Event> = run.iter().flat_map(|(_, write)| &write.events).cloned().collect();
            let feed = self.feeds.of(&run[0].0);
            run.iter().for_each(|(_, write)| feed.traffic.lock().waits.add(&write.waits));
            feed.publish(&events);
        }
    }

    pub(super) fn publish_others(&mut self, db: &Connection) -> DbResult<()> {
        let mut select = db.prepare_cached(
            "SELECT seq, iif(origin = ?1, NULL, notes), iif(origin = ?1, NULL, ids) FROM commits WHERE seq > ?2 ORDER BY seq",
        )?;
        let mut rows = select.query([self.origin, self.seen])?;
        while let Some(row) = rows.next()? {
            let (seq, notes, ids): (i64, Option<String>, Option<Vec<u8>>) = row.try_into()?;
            let published =
                notes.zip(ids).map_or(Ok(()), |(notes, ids)| self.publish_notes(db, &notes, &ids));
            if seq != self.seen + 1 || published.is_err() {
                self.feeds.resync_all();
            }
            self.seen = seq;
        }
        Ok(())
    }

    fn publish_notes(&self, db: &Connection, notes: &str, ids: &[u8]) -> DbResult<()> {
        let mut ids = ids.as_chunks().0.iter().copied().map(names::id_of);
        for (queue, notes) in serde_json::from_str::<Vec<(QueueName, Vec<Note>)>>(notes)? {
            let feed = self.feeds.of(&queue);
            let of_notes: Vec<Vec<JobId>> =
                notes.iter().map(|note| ids.by_ref().take(note.jobs()).collect()).collect();
            let events = |table: &Table<'_>| -> DbResult<Vec<Vec<Event>>> {
                notes.iter().zip(of_notes).map(|(note, ids)| note.events(ids, table)).collect()
            };
            let events =
                feed.is_followed().then(|| self.journals.with_table(db, &queue, events)).transpose()?;
            feed.publish_counted(&Vec::from_iter(events.into_iter().flatten().flatten()));
            // The traffic is counted from the notes, because a job that has since been removed yields no event.
            let mut traffic = feed.traffic.lock();
            for note in notes {
                match note {
                    Note::Jobs(kind, jobs) => traffic.count([(kind, jobs as u64)]),
                    Note::Many(counts, backlog) => {
                        traffic.count(counts);
                        traffic.backlog.catch_up(backlog);
                    }
                    Note::Waited(waits) => traffic.waits.add(&waits),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
