//! What the hub has seen happen since the server started, for Prometheus.

use jobdeck::{Event, JobEvent, QueueName};
use jobdeck_admin::history;
use jobdeck_model::Waits;
use parking_lot::Mutex;
use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::{MetricType, TypedMetric};

use super::Hub;

const RUN_SECONDS: [f64; 12] = [0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0];
const COUNTED: [(JobEvent, &str); 6] = [
    (JobEvent::Added, "added"),
    (JobEvent::Active, "started"),
    (JobEvent::Completed, "completed"),
    (JobEvent::Failed, "failed"),
    (JobEvent::Terminated, "terminated"),
    (JobEvent::Cancelled, "cancelled"),
];

pub type Labels = Vec<(&'static str, String)>;

pub type RunSeconds = Family<Labels, Histogram, fn() -> Histogram>;

pub fn run_seconds() -> RunSeconds {
    Family::new_with_constructor(|| Histogram::new(RUN_SECONDS))
}

/// A histogram whose buckets the store's feed has already filled.
#[derive(Debug, Default)]
pub struct WaitSeconds(Mutex<Waits>);

impl TypedMetric for WaitSeconds {
    const TYPE: MetricType = MetricType::Histogram;
}

impl EncodeMetric for WaitSeconds {
    fn encode(&self, mut encoder: MetricEncoder<'_>) -> std::fmt::Result {
        let waits = self.0.lock();
        encoder.encode_histogram::<NoLabelSet>(waits.seconds(), waits.count(), &waits.buckets(), None)
    }

    fn metric_type(&self) -> MetricType {
        Self::TYPE
    }
}

impl Hub {
    pub fn job_events(&self) -> Family<Labels, Counter> {
        let family: Family<Labels, Counter> = Family::default();
        for queue in self.queues.lock().values().filter_map(|followed| followed.queue.as_ref()) {
            let counts = history::event_counts(queue);
            for (event, name) in COUNTED {
                let labels: Labels = vec![("queue", queue.name().to_string()), ("event", name.to_owned())];
                family.get_or_create(&labels).inc_by(counts.get(&event).copied().unwrap_or(0));
            }
        }
        family
    }

    pub fn wait_seconds(&self) -> Family<Labels, WaitSeconds> {
        let family: Family<Labels, WaitSeconds> = Family::default();
        for queue in self.queues.lock().values().filter_map(|followed| followed.queue.as_ref()) {
            *family.get_or_create(&vec![("queue", queue.name().to_string())]).0.lock() =
                history::waits(queue);
        }
        family
    }

    pub(super) fn note_run_times(&self, queue: &QueueName, events: &[Event]) {
        let run_seconds = self.run_seconds.get_or_create(&vec![("queue", queue.to_string())]);
        for event in events {
            if let Event::Job(JobEvent::Completed | JobEvent::Failed | JobEvent::Terminated, job) = event
                && let Some((started, finished)) = job.date_started.zip(job.date_finished)
            {
                run_seconds.observe((finished - started).as_seconds_f64());
            }
        }
    }
}
