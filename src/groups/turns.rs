//! Claims a queue's jobs lane by lane, in turn.
//!
//! The lanes are found by a walk of the store, which goes only as far as is needed to know whose turn it is. The feed
//! brings the lanes that appear later.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jobdeck_model::{
    Event, GroupRules, JobId, JobState, Priority, QueueSettings, Result, Status, Time, details, time,
};
use jobdeck_store::{ClaimTerms, Events, Lane};

use super::rotation::{Pick, Rotation};
use super::slots::Slots;
use crate::claim::{self, Claimant, Claims};
use crate::context::QueueContext;
use crate::rate_limiter::Allowance;

const MOST_PER_ROUND: usize = 1000;
/// The walk reads this many jobs at a time, or the larger number while it is meeting short lanes.
const WALK_STEPS: [usize; 2] = [32, 512];
/// While any lane is ready, a round takes no more steps of the walk than this, besides one for each job that it wants.
const SPARE_STEPS: usize = 32;
/// How many jobs of a lane are read at once.
const DEPTHS: std::ops::RangeInclusive<usize> = 16..=1000;
/// The most lanes that are read again for a claim which cannot wait.
const MOST_REREAD: usize = 32;
const MOST_REREAD_IF_IDLE: usize = 500;
/// In an ordered group, a job waits this long for the one before it in the same add, which may never be stored.
const ARRIVES_WITHIN: Duration = Duration::from_secs(5);
/// A rate limit may be raised or lifted while a worker waits for it.
const LIMIT_LOOKED_AT_EVERY: Duration = Duration::from_secs(3);

/// How far the walk has got.
struct Walk {
    after: Option<Lane>,
    step: usize,
}

impl Walk {
    const FROM_THE_START: Option<Self> = Some(Self { after: None, step: WALK_STEPS[0] });
}

pub(crate) struct Turns {
    events: Events,
    rotation: Rotation,
    walk: Option<Walk>,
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
            rotation: Rotation::default(),
            walk: Walk::FROM_THE_START,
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
            if matches!(event, Event::Resync) { self.start_afresh() } else { self.rotation.notice(&event) }
        }
    }

    /// Has the next round read the store, for a claim that cannot wait for the feed. With many lanes that would cost too
    /// much, unless none is ready.
    pub(crate) fn distrust_feed(&mut self) {
        self.catch_up();
        let is_idle = !self.has_candidates() || self.full_until.is_some();
        if self.rotation.len() <= if is_idle { MOST_REREAD_IF_IDLE } else { MOST_REREAD } {
            self.start_afresh();
        }
    }

    /// Forgets all but the lanes' turns.
    fn start_afresh(&mut self) {
        self.rotation.distrust_all();
        (self.walk, self.slots, self.full_until, self.next_rescan) = (Walk::FROM_THE_START, None, None, None);
    }

    fn has_candidates(&self) -> bool {
        self.walk.is_some() || self.rotation.ready().next().is_some()
    }

    /// When to [`claim`](Self::claim) again if the feed stays silent. It is `now` if more jobs may be there.
    pub(crate) fn wake_at(&self, now: Time) -> Option<Time> {
        let next = match self.full_until {
            Some(until) => until,
            None if self.has_candidates() => Some(self.limited_until.map_or(now, |until| until.max(now))),
            None => self.rotation.next_timer(),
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
        let is_idle = !self.has_candidates() || self.full_until.is_some();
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
        self.rotation.wake_timers(now);
        self.full_until.take_if(|until| until.is_some_and(|until| until <= now));
        self.limited_until.take_if(|until| *until <= now);
        if !self.has_candidates() || self.full_until.is_some() || self.limited_until.is_some() {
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
        let mut picks = self.pick(queue, rules, wanted.min(MOST_PER_ROUND), &mut slots).await?;
        if rules.is_ordered {
            picks = self.in_group_order(queue, picks).await?;
        }
        let (mut picks, allowances) = self.within_rate_limits(queue, rules, picks).await?;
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
            picks.into_iter().rev().for_each(|pick| self.rotation.put_back(pick));
            lanes.iter().for_each(|lane| self.rotation.distrust(lane));
            return Ok(Claims::default());
        }
        // After an error, a claim may still be on its way.
        let slots = slots.filter(|_| !won.is_empty() && !claims.was_cut_short);
        self.slots =
            slots.and_then(|slots| slots.after_claiming(claims.won.iter().flatten().map(|job| &job.state)));
        picks.split_off(claims.tried).into_iter().rev().for_each(|pick| self.rotation.put_back(pick));
        for lost in picks.iter().filter(|pick| !won.contains(&pick.job.id)) {
            self.rotation.wake_behind(lost.job.id);
            self.rotation.distrust(&lost.lane);
        }
        self.limited_until = claims
            .limited_until
            .map(|until| until.min(time::after(queue.store().now(), LIMIT_LOOKED_AT_EVERY)));
        Ok(claims)
    }

    /// Takes up to `wanted` jobs from the lanes in turn, and parks the lanes that can give none.
    async fn pick(
        &mut self,
        queue: &QueueContext,
        rules: &GroupRules,
        wanted: usize,
        slots: &mut Option<Slots>,
    ) -> Result<Vec<Pick>> {
        let (now, mut steps) = (queue.store().now(), wanted + SPARE_STEPS);
        let overdue = slots.iter().flat_map(|slots| slots.overdue.iter().cloned().map(Pick::out_of_turn));
        let mut picks: Vec<Pick> = overdue.filter(|pick| pick.job.is_due(now)).take(wanted).collect();
        let mut picked: HashSet<JobId> = picks.iter().map(|pick| pick.job.id).collect();
        let look_again_at = slots.as_ref().and_then(|slots| slots.look_again_at(now));
        while picks.len() < wanted {
            if slots
                .as_ref()
                .zip(rules.max_active)
                .is_some_and(|(slots, most)| slots.taken() >= most as usize)
            {
                self.full_until = picks.is_empty().then_some(look_again_at);
                break;
            }
            let first = self.rotation.ready().next();
            if self.must_walk(first.as_ref()) && (steps > 0 || (first.is_none() && picks.is_empty())) {
                steps = steps.saturating_sub(1);
                self.walk_on(queue, &picked).await?;
                continue;
            }
            let Some((lane, _)) = first else { break };
            let holders = slots.as_ref().map_or(&[][..], |slots| slots.holders(&lane.group));
            if rules.paused.contains(&*lane.group) {
                self.rotation.park(&lane, None, &[]);
            } else if rules.slots().is_some_and(|most| holders.len() >= most as usize) {
                self.rotation.park(&lane, look_again_at, holders);
            } else if let Some(job) = self.rotation.first_of(&lane) {
                if !job.is_due(now) {
                    self.rotation.park(&lane, Some(job.date_enable), &[]);
                } else if let Some(pick) = self.rotation.take(&lane).filter(|pick| picked.insert(pick.job.id))
                {
                    slots.iter_mut().for_each(|slots| slots.take(&pick.job));
                    picks.push(pick);
                }
            } else {
                self.read_lanes(queue, wanted, &picks, &picked).await?;
            }
        }
        Ok(picks)
    }

    /// Whether a lane that the walk has yet to find could come before the first that is ready.
    fn must_walk(&self, first: Option<&(Lane, bool)>) -> bool {
        self.walk.as_ref().is_some_and(|walk| {
            let reached = walk.after.as_ref().map_or(Priority::Highest, |lane| lane.priority);
            first.is_none_or(|(lane, has_had_turn)| (lane.priority, *has_had_turn) > (reached, false))
        })
    }

    async fn walk_on(&mut self, queue: &QueueContext, picked: &HashSet<JobId>) -> Result<()> {
        let Some(Walk { after, step }) = self.walk.take() else { return Ok(()) };
        let jobs: Vec<Arc<JobState>> = queue
            .store()
            .walk_lanes(queue.name(), after.as_ref(), step)
            .await?
            .into_iter()
            .map(Arc::new)
            .collect();
        let lanes: Vec<&[Arc<JobState>]> = jobs
            .chunk_by(|one, next| (one.priority, &one.details.group) == (next.priority, &next.details.group))
            .collect();
        for (index, jobs) in lanes.iter().enumerate() {
            let unpicked = jobs.iter().filter(|job| !picked.contains(&job.id)).cloned().collect();
            self.rotation.found(&Lane::of(&jobs[0]), unpicked, index + 1 == lanes.len());
        }
        let step = WALK_STEPS[usize::from(lanes.len() * 4 > step)];
        self.walk = jobs.last().map(|last| Walk { after: Some(Lane::of(last)), step });
        Ok(())
    }

    /// Reads the next jobs of those of the first `wanted` ready lanes that have none in memory.
    async fn read_lanes(
        &mut self,
        queue: &QueueContext,
        wanted: usize,
        picks: &[Pick],
        picked: &HashSet<JobId>,
    ) -> Result<()> {
        let next: Vec<Lane> = self.rotation.ready().take(wanted).map(|(lane, _)| lane).collect();
        let depth = (4 * wanted / next.len().max(1)).clamp(*DEPTHS.start(), *DEPTHS.end());
        let lanes: Vec<Lane> =
            next.into_iter().filter(|lane| self.rotation.first_of(lane).is_none()).collect();
        // The store still has the jobs that this round has picked.
        let mut picked_from: HashMap<&Lane, usize> = HashMap::new();
        picks.iter().for_each(|pick| *picked_from.entry(&pick.lane).or_default() += 1);
        let depth = depth + lanes.iter().filter_map(|lane| picked_from.get(lane)).max().unwrap_or(&0);
        for (lane, jobs) in lanes.iter().zip(queue.store().lanes(queue.name(), &lanes, depth).await?) {
            let has_more = jobs.len() == depth;
            let unpicked: Vec<Arc<JobState>> =
                jobs.into_iter().filter(|job| !picked.contains(&job.id)).map(Arc::new).collect();
            let has_more = has_more && !unpicked.is_empty();
            self.rotation.fill(lane, unpicked, has_more);
        }
        Ok(())
    }

    /// Puts each group's earliest job in the place of the one that was picked. If that is not due, the group waits.
    async fn in_group_order(&mut self, queue: &QueueContext, picks: Vec<Pick>) -> Result<Vec<Pick>> {
        let (grouped, mut kept): (Vec<Pick>, Vec<Pick>) =
            picks.into_iter().partition(|pick| !pick.lane.group.is_empty() && pick.is_in_turn());
        if grouped.is_empty() {
            return Ok(kept);
        }
        let groups: Vec<Arc<str>> = grouped.iter().map(|pick| pick.lane.group.clone()).collect();
        let (firsts, now) = (queue.store().first_in_order(queue.name(), &groups).await?, queue.store().now());
        let on_their_way = missing_earlier_jobs(queue, &firsts).await?;
        for (mut pick, first) in grouped.into_iter().zip(firsts) {
            let held = first.as_ref().and_then(|first| match details::marks(first).behind {
                Some(earlier) if on_their_way.contains(&earlier) => {
                    Some((time::after(first.date_created, ARRIVES_WITHIN), earlier))
                }
                _ => (!first.is_due(now)).then_some((first.date_enable, first.id)),
            });
            if held.is_some() || first.as_ref().is_none_or(|first| first.id != pick.job.id) {
                self.rotation.wake_behind(pick.job.id);
                self.rotation.distrust(&pick.lane);
            }
            match (first, held) {
                (_, Some((until, job))) => self.rotation.park(&pick.lane, Some(until), &[job]),
                (Some(first), None) => {
                    pick.replace_job(Arc::new(first));
                    kept.push(pick);
                }
                (None, None) => {}
            }
        }
        Ok(kept)
    }

    /// Keeps the picks that their groups' rate limits allow, and parks the other lanes until they allow more.
    async fn within_rate_limits(
        &mut self,
        queue: &QueueContext,
        rules: &GroupRules,
        picks: Vec<Pick>,
    ) -> Result<(Vec<Pick>, Vec<(Arc<str>, Allowance)>)> {
        let Some(limit) = rules.rate_limit else { return Ok((picks, Vec::new())) };
        let mut wanted: HashMap<Arc<str>, usize> = HashMap::new();
        picks
            .iter()
            .filter(|pick| !pick.lane.group.is_empty())
            .for_each(|pick| *wanted.entry(pick.lane.group.clone()).or_default() += 1);
        let allowances = Allowance::take_for_groups(queue, limit, wanted).await?;
        let mut left: HashMap<&str, (usize, Option<Time>)> = allowances
            .iter()
            .map(|(group, allowance)| (&**group, (allowance.jobs, allowance.more_at)))
            .collect();
        let (mut kept, mut held): (Vec<Pick>, Vec<(Pick, Option<Time>)>) = Default::default();
        for pick in picks {
            match left.get_mut(&*pick.lane.group) {
                Some((0, more_at)) => held.push((pick, *more_at)),
                allowed => {
                    allowed.into_iter().for_each(|(jobs, _)| *jobs -= 1);
                    kept.push(pick);
                }
            }
        }
        for (pick, more_at) in held.into_iter().rev() {
            let lane = pick.lane.clone();
            self.rotation.put_back(pick);
            self.rotation.park(&lane, more_at, &[]);
        }
        Ok((kept, allowances))
    }
}

/// Those of the jobs that these came behind in their adds which the store does not have yet.
async fn missing_earlier_jobs(queue: &QueueContext, jobs: &[Option<JobState>]) -> Result<HashSet<JobId>> {
    let recent = jobs.iter().flatten().filter(|job| {
        job.process_count == 0 && queue.store().now() < time::after(job.date_created, ARRIVES_WITHIN)
    });
    let mut earlier: HashSet<JobId> = recent.filter_map(|job| details::marks(job).behind).collect();
    if !earlier.is_empty() {
        let stored = queue.store().states(queue.name(), &Vec::from_iter(earlier.iter().copied())).await?;
        stored.iter().for_each(|job| _ = earlier.remove(&job.id));
    }
    Ok(earlier)
}
