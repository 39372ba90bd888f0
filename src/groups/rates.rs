//! Holds groups to their rate limit.

use std::collections::HashMap;
use std::sync::Arc;

use jobdeck_model::{GroupRules, Result, Time};

use super::rotation::{Pick, Rotation};
use crate::context::QueueContext;
use crate::rate_limiter::Allowance;

/// Keeps the picks that their groups' rate limits allow, and parks the other lanes until they allow more.
pub(super) async fn within_rate_limits(
    rotation: &mut Rotation,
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
    let mut left: HashMap<&str, (usize, Option<Time>)> =
        allowances.iter().map(|(group, allowance)| (&**group, (allowance.jobs, allowance.more_at))).collect();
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
        rotation.put_back(pick);
        rotation.park(&lane, more_at, &[]);
    }
    Ok((kept, allowances))
}
