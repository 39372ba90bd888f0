//! Picks jobs from a queue's lanes in turn, and reads the store when the rotation does not know whose turn it is.
//!
//! The lanes are found by a walk of the store, which goes only as far as is needed. The feed brings those that appear later.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jobdeck_model::{GroupRules, JobId, JobState, Priority, Result};
use jobdeck_store::Lane;

use super::rotation::{Pick, Rotation};
use super::slots::Slots;
use crate::context::QueueContext;

/// The walk reads this many jobs at a time, or the larger number while it is meeting short lanes.
const WALK_STEPS: [usize; 2] = [32, 512];
/// While any lane is ready, a round takes no more steps of the walk than this, besides one for each job that it wants.
const SPARE_STEPS: usize = 32;
/// How many jobs of a lane are read at once.
const DEPTHS: std::ops::RangeInclusive<usize> = 16..=1000;

/// How far the walk has got.
struct Walk {
    after: Option<Lane>,
    step: usize,
}

impl Walk {
    const FROM_THE_START: Option<Self> = Some(Self { after: None, step: WALK_STEPS[0] });
}

pub(super) struct Picker {
    pub(super) rotation: Rotation,
    /// `None` once every lane has been found.
    walk: Option<Walk>,
}

impl Picker {
    pub(super) fn new() -> Self {
        Self { rotation: Rotation::default(), walk: Walk::FROM_THE_START }
    }

    /// Forgets all but the lanes' turns.
    pub(super) fn start_afresh(&mut self) {
        self.rotation.distrust_all();
        self.walk = Walk::FROM_THE_START;
    }

    pub(super) fn has_candidates(&self) -> bool {
        self.walk.is_some() || self.rotation.ready().next().is_some()
    }

    /// Takes up to `wanted` jobs from the lanes in turn, and parks the lanes that can give none.
    pub(super) async fn pick(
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
            if slots.as_ref().is_some_and(|slots| slots.are_all_taken(rules)) {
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
                } else if let Some(pick) = self.rotation.take(&lane)
                    && picked.insert(pick.job.id)
                    && slots.as_mut().is_none_or(|slots| slots.take_for_claim(&pick.job))
                {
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
        let share: usize = 4 * wanted / next.len().max(1);
        let lanes: Vec<Lane> =
            next.into_iter().filter(|lane| self.rotation.first_of(lane).is_none()).collect();
        let earned: usize = lanes.iter().map(|lane| self.rotation.depth_of(lane)).min().unwrap_or(0);
        let depth = share.max(earned).clamp(*DEPTHS.start(), *DEPTHS.end());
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
}
