//! The workflows, groups and debounced jobs of a fault run, and the checks that only they need.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jobdeck::{ErrorKind, Job, JobId, Jobdeck, NewJob, NewWorkflow, OnDuplicate, Queue, Status, WorkflowId};
use tokio::time::sleep;

const GROUP_LIMIT: usize = 2;
/// The first job, the two that it adds, and the last.
const JOBS_PER_WORKFLOW: usize = 4;
const BACKLOG: u64 = 40;

/// Each attempt writes down its start and its end. The first job of a workflow adds two more to its group.
pub const CONFIG: &str = r#"
[queues.flows]
concurrency = 6
group_concurrency = 2
retry_max = 100
retry_delay = 0
command = ["sh", "-c", """
read -r payload; echo start $JOBDECK_JOB_ID $JOBDECK_ATTEMPT >>trace
case $payload in '"'*) for part in 1 2; do echo "::add {\\"payload\\": 0, \\"group\\": $payload}"; done ;; esac
sleep 0.1; echo end $JOBDECK_JOB_ID $JOBDECK_ATTEMPT >>trace"""]
"#;

/// What was acknowledged.
#[derive(Default)]
pub struct Promised {
    pub workflows: Vec<WorkflowId>,
    last_payload: u64,
}

pub async fn produce(client: Jobdeck, is_over: Arc<AtomicBool>) -> Promised {
    let (queue, mut promised) = (client.queue("flows").await.unwrap(), Promised::default());
    let acknowledged = |error: jobdeck::Error| assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
    for round in 1.. {
        sleep(Duration::from_millis(200)).await;
        if is_over.load(Ordering::SeqCst) {
            break;
        }
        let edit = NewJob::new(&round).unwrap().unique_key("edit").on_duplicate(OnDuplicate::Replace);
        queue
            .add(edit.retry_max(100).retry_delay(Duration::ZERO))
            .await
            .map_or_else(acknowledged, |_| promised.last_payload = round);
        if queue.summary().await.is_ok_and(|queue| queue.counts.blocked < BACKLOG) {
            let group = format!("group {}", round % 3);
            let [first, last] = [NewJob::new(&group).unwrap(), NewJob::new(&0).unwrap().after(["first"])]
                .map(|job| job.group(&group).retry_max(100).retry_delay(Duration::ZERO));
            let workflow =
                NewWorkflow::new().job("first", "flows", first).unwrap().job("last", "flows", last).unwrap();
            client
                .workflows()
                .add(workflow)
                .await
                .map_or_else(acknowledged, |added| promised.workflows.push(added.id));
        }
    }
    promised
}

/// Whether nothing is left that a worker could take. Blocked jobs are given time to be unblocked by the review.
pub async fn has_drained(queue: &Queue, quiet_since: &mut Option<std::time::Instant>) -> bool {
    const PATIENCE: Duration = Duration::from_secs(15);
    let counts = queue.summary().await.ok().map(|queue| queue.counts);
    let Some(counts) = counts.filter(|counts| counts.waiting + counts.active + counts.failed == 0) else {
        *quiet_since = None;
        return false;
    };
    let quiet = quiet_since.get_or_insert_with(std::time::Instant::now).elapsed();
    quiet > if counts.blocked == 0 { Duration::from_secs(1) } else { PATIENCE }
}

pub async fn assert_kept(queue: &Queue, promised: &Promised, folder: &Path) {
    let (stored, trace) =
        (queue.find(|_| true).await.unwrap(), fs::read_to_string(folder.join("trace")).unwrap());
    println!(
        "{} workflows, {} debounced adds, {} of their jobs",
        promised.workflows.len(),
        promised.last_payload,
        stored.len()
    );
    assert_eq!(violations(&stored, promised, &trace), [""; 0]);
    assert!(!promised.workflows.is_empty() && promised.last_payload > 0);
}

/// Only the attempt that completed a job is judged, since one whose worker was frozen may run on without its job.
fn violations(stored: &[Job], promised: &Promised, trace: &str) -> Vec<String> {
    let by_id: HashMap<JobId, &Job> = stored.iter().map(|job| (job.id, job)).collect();
    let (mut found, mut running, mut ended): (Vec<String>, Vec<&Job>, HashSet<JobId>) = Default::default();
    let mut last_payload = 0;
    for line in trace.lines() {
        let [step, id, attempt] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let Some(job) = by_id
            .get(&id.parse().unwrap())
            .filter(|job| job.status == Status::Completed && job.process_count.to_string() == attempt)
        else {
            continue;
        };
        if step == "end" {
            running.retain(|other| other.id != job.id);
            ended.insert(job.id);
            continue;
        }
        let before = job
            .details
            .after
            .iter()
            .filter_map(|other| by_id.get(&other.id))
            .filter(|_| job.unique_key.is_none());
        let mut before =
            before.flat_map(|other| other.details.added.iter().map(|added| added.id).chain([other.id]));
        found.extend(
            before
                .find(|other| !ended.contains(other))
                .map(|other| format!("{id} started early, before {other} ended")),
        );
        let beside = running.iter().filter(|other| other.details.group == job.details.group).count();
        let limit = if job.unique_key.is_some() { 1 } else { GROUP_LIMIT };
        found.extend((beside >= limit).then(|| format!("{id} exceeded the limit of {limit}")));
        running.push(job);
        last_payload = job.unique_key.as_ref().map_or(last_payload, |_| job.payload.to().unwrap());
    }
    found.extend(
        (last_payload < promised.last_payload)
            .then(|| format!("payload {} did not run last", promised.last_payload)),
    );

    let mut sizes: HashMap<WorkflowId, usize> = promised.workflows.iter().map(|id| (*id, 0)).collect();
    for job in stored {
        job.details.workflow.iter().for_each(|workflow| *sizes.entry(workflow.id).or_default() += 1);
        let is_superseded = job.status == Status::Terminated && job.unique_key.is_some();
        found.extend(
            (job.status != Status::Completed && !is_superseded)
                .then(|| format!("{} was left {}", job.id, job.status)),
        );
    }
    found.extend(
        sizes
            .into_iter()
            .filter(|(_, jobs)| *jobs != JOBS_PER_WORKFLOW)
            .map(|(id, jobs)| format!("workflow {id} has {jobs} jobs")),
    );
    found
}

#[tokio::test]
async fn the_checker_catches_an_early_start_a_limit_exceeded_and_a_job_left_blocked() {
    let store = jobdeck_testkit::TestStore::sqlite();
    let queue = Jobdeck::connect(&store.url).await.unwrap().queue("flows").await.unwrap();
    let job = || NewJob::new(&0).unwrap().group("a");
    let mut ids =
        Vec::from_iter(queue.add_all([job(), job(), job()]).await.unwrap().iter().map(|job| job.id));
    ids.push(queue.add(job().after([ids[0]])).await.unwrap().id);
    let at_first = queue.find(|_| true).await.unwrap();
    let _worker = queue.worker().start(async |_: jobdeck::Attempt<u8>| Ok(())).await.unwrap();
    for id in &ids {
        queue.wait(*id, Duration::from_secs(60)).await.unwrap();
    }
    let at_last = queue.find(|_| true).await.unwrap();
    // A digit starts that job, and its second mention ends it.
    let judge = |stored: &[Job], order: &str| {
        let line = |(at, digit): (usize, char)| {
            format!(
                "{} {} 1\n",
                if order[..at].contains(digit) { "end" } else { "start" },
                ids[digit.to_digit(10).unwrap() as usize]
            )
        };
        violations(stored, &Promised::default(), &order.char_indices().map(line).collect::<String>())
            .join("; ")
    };
    assert_eq!(judge(&at_last, "01012323"), "");
    assert_eq!(judge(&at_last, "03031122"), format!("{} started early, before {} ended", ids[3], ids[0]));
    assert_eq!(judge(&at_last, "01201233"), format!("{} exceeded the limit of 2", ids[2]));
    assert!(judge(&at_first, "").contains(&format!("{} was left blocked", ids[3])));
}
