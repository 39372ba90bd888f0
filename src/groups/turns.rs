//! Claims a queue's jobs lane by lane, in rounds. A round picks jobs in turn, holds them to their groups' order and rate
//! limit, and claims them with a write that reserves their slots.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jobdeck_model::{Event, JobId, JobState, QueueSettings, Result, Status, Time, time};
use jobdeck_store::{ClaimTerms, Events, Lane};

use super::order::in_group_order;
use super::picker::Picker;
use super::rates::within_rate_limits;
use super::slots::Slots;
use crate::claim::{self, Claimant, Claims};
use crate::context::QueueContext;

const MOST_PER_ROUND: usize = 1000;
/// The most lanes that are read again for a claim which cannot wait.
const MOST_REREAD: usize = 32;
const MOST_REREAD_IF_IDLE: usize = 500;

pub(crate) struct Turns {
    events: Events,
    picker: Picker,
    rules_version: Option<u64>,
    /// As the last round left them, unless they must be read again.
    slots: Option<Slots>,
    /// Set while the queue has all the active jobs that it may, with any time at which to look again.
    full_until: Option<Option<Time>>,
    limited_until: Option<Time>,
    next_rescan: Option<Time>,
}

impl Turns {
    pub(crate) async fn new(queue: &QueueContext) -> Self {
        Self {
            events: queue.events().await,
            picker: Picker::new(),
            rules_version: None,
            slots: None,
            full_until: None,
            limited_until: None,
            next_rescan: None,
        }
    }

    /// Whether an event may let a job start.
    pub(crate) fn is_news(event: &Event) -> bool {
        match event {
            Event::Job(_, job) => job.status != Status::Active,
            other => matches!(other, Event::Removed(_) | Event::Resumed | Event::Resync),
        }
    }

    /// Reads the events that have come, so that they do not overflow the feed while nothing is claimed.
    pub(crate) fn catch_up(&mut self) {
        while let Some(event) = self.events.try_next() {
            self.full_until.take_if(|_| Self::is_news(&event));
            self.slots.take_if(|slots| !slots.notice(&event));
            if matches!(event, Event::Resync) {
                self.start_afresh()
            } else {
                self.picker.rotation.notice(&event)
            }
        }
    }

    /// Has the next round read the store, for a claim that cannot wait for the feed. With many lanes that would cost too
    /// much, unless none is ready.
    pub(crate) fn distrust_feed(&mut self) {
        self.catch_up();
        let is_idle = !self.picker.has_candidates() || self.full_until.is_some();
        if self.picker.rotation.len() <= if is_idle { MOST_REREAD_IF_IDLE } else { MOST_REREAD } {
            self.start_afresh();
        }
    }

    /// Forgets all but the lanes' turns.
    fn start_afresh(&mut self) {
        self.picker.start_afresh();
        (self.slots, self.full_until, self.next_rescan) = (None, None, None);
    }

    /// When to [`claim`](Self::claim) again if the feed stays silent. It is `now` if more jobs may be there.
    pub(crate) fn wake_at(&self, now: Time) -> Option<Time> {
        let next = match self.full_until {
            Some(until) => until,
            None if self.picker.has_candidates() => {
                Some(self.limited_until.map_or(now, |until| until.max(now)))
            }
            None => self.picker.rotation.next_timer(),
        };
        next.into_iter().chain(self.next_rescan.filter(|_| self.limited_until.is_none())).min()
    }

    /// One round: it picks jobs for the claimants, reserves their slots and starts, and claims them.
    pub(crate) async fn claim(
        &mut self,
        queue: &QueueContext,
        claimants: &[Claimant<'_>],
        settings: &QueueSettings,
        enough_bytes: Option<usize>,
    ) -> Result<Claims> {
        let now = queue.store().now();
        self.catch_up();
        let is_rescan_due = self.next_rescan.take_if(|at| *at <= now).is_some();
        let is_idle = !self.picker.has_candidates() || self.full_until.is_some();
        if self.rules_version.replace(settings.groups.version) != Some(settings.groups.version)
            || (is_rescan_due && is_idle)
        {
            self.start_afresh();
        }
        self.next_rescan = self.next_rescan.or(queue
            .connection()
            .options
            .rescan_every
            .map(|period| time::after(now, period)));
        self.picker.rotation.wake_timers(now);
        self.full_until.take_if(|until| until.is_some_and(|until| until <= now));
        self.limited_until.take_if(|until| *until <= now);
        if !self.picker.has_candidates() || self.full_until.is_some() || self.limited_until.is_some() {
            return Ok(Claims::default());
        }
        self.round(queue, claimants, settings, enough_bytes).await.inspect_err(|_| self.start_afresh())
    }

    async fn round(
        &mut self,
        queue: &QueueContext,
        claimants: &[Claimant<'_>],
        settings: &QueueSettings,
        enough_bytes: Option<usize>,
    ) -> Result<Claims> {
        let (rules, wanted) =
            (&settings.groups, claimants.iter().map(|claimant| claimant.count).sum::<usize>());
        let mut slots = self.slots.take();
        if slots.is_none() && (rules.slots().is_some() || rules.max_active.is_some()) {
            slots = Some(Slots::read(queue, rules).await?);
        }
        let mut picks = self.picker.pick(queue, rules, wanted.min(MOST_PER_ROUND), &mut slots).await?;
        let all_taken = slots.as_ref().filter(|slots| picks.is_empty() && slots.are_all_taken(rules));
        self.full_until = all_taken.map(|slots| slots.look_again_at(queue.store().now()));
        if rules.is_ordered {
            picks = in_group_order(&mut self.picker.rotation, queue, picks).await?;
        }
        let (mut picks, allowances) =
            within_rate_limits(&mut self.picker.rotation, queue, rules, picks).await?;
        if picks.is_empty() {
            self.slots = slots.and_then(|slots| slots.after_claiming(std::iter::empty()));
            return Ok(Claims::default());
        }

        let (jobs, terms): (Vec<Arc<JobState>>, _) =
            (picks.iter().map(|pick| pick.job.clone()).collect(), ClaimTerms::of(settings));
        let reservation = slots.as_mut().map(|slots| slots.reservation(queue, &jobs)).transpose()?;
        let claims = claim::claim(queue, claimants, &jobs, &terms, reservation, enough_bytes).await;
        let won: HashSet<JobId> =
            claims.iter().flat_map(|claims| claims.won.iter().flatten()).map(|job| job.state.id).collect();
        let mut started: HashMap<&str, usize> = HashMap::new();
        picks
            .iter()
            .filter(|pick| won.contains(&pick.job.id))
            .for_each(|pick| *started.entry(&pick.lane.group).or_default() += 1);
        for (group, allowance) in allowances {
            allowance.return_unused(queue, started.get(&*group).copied().unwrap_or(0)).await;
        }

        let claims = claims?;
        if won.is_empty() && claims.tried > 0 {
            // Another worker may have reserved slots first, or a pause or a limit may be new. No lane has had its turn.
            queue.read_settings().await?;
            let lanes: Vec<Lane> = picks.iter().map(|pick| pick.lane.clone()).collect();
            picks.into_iter().rev().for_each(|pick| self.picker.rotation.put_back(pick));
            lanes.iter().for_each(|lane| self.picker.rotation.distrust(lane));
            return Ok(Claims::default());
        }
        // After an error, a claim may still be on its way.
        let slots = slots.filter(|_| !won.is_empty() && !claims.was_cut_short);
        self.slots =
            slots.and_then(|slots| slots.after_claiming(claims.won.iter().flatten().map(|job| &job.state)));
        picks.split_off(claims.tried).into_iter().rev().for_each(|pick| self.picker.rotation.put_back(pick));
        for lost in picks.iter().filter(|pick| !won.contains(&pick.job.id)) {
            self.picker.rotation.wake_behind(lost.job.id);
            self.picker.rotation.distrust(&lost.lane);
        }
        self.limited_until = claims.try_again_at(queue.store().now());
        Ok(claims)
    }
}
