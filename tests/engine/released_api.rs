//! The library's documented API at release 0.1.0. That this file compiles is the test: each item is named with the
//! types that it had. Add to it after a release, and never change what is here.

#![allow(dead_code, clippy::needless_lifetimes, reason = "the items are there to be compiled")]

use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use jobdeck::dispatch::*;
use jobdeck::input::Fields;
use jobdeck::testing::{Outcome, Trial};
use jobdeck::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::layer::util::Stack;

async fn handlers(queue: &Queue, job: NewJob) -> Result<(Worker, (), Trial)> {
    let handler = async |job: Attempt<u32>| Ok::<u32, BoxError>(*job.payload());
    Ok((
        queue.worker().start(handler).await?,
        queue.worker().run(handler).await?,
        testing::run(handler, job).await?,
    ))
}

struct OwnDispatch;

#[async_trait::async_trait]
impl Dispatch for OwnDispatch {
    async fn push(&self, entries: Vec<Entry>) -> Result<Vec<Entry>, BoxError> {
        Ok(entries)
    }

    async fn each(&self, _: &QueueName, _: usize) -> Result<Vec<Entry>, BoxError> {
        Ok(Vec::with_capacity(WINDOW))
    }

    async fn requeue(&self, entries: Vec<Entry>) -> Result<Vec<Entry>, BoxError> {
        Ok(entries)
    }

    async fn empty(&self, _: &QueueName) -> Result<(), BoxError> {
        Ok(())
    }
}

async fn check_dispatch() -> bool {
    conformance::check(&OwnDispatch).await.is_ok()
}

mod error {
    use super::*;
    fn new(kind: ErrorKind, cause: impl fmt::Display) -> Error { Error::new(kind, cause) }
    fn within(this: Error, field: impl fmt::Display) -> Error { Error::within(this, field) }
    fn kind(this: &Error) -> ErrorKind { Error::kind(this) }
    fn field(this: &Error) -> Option<&str> { Error::field(this) }
    fn reason(this: &Error) -> &str { Error::reason(this) }
}

mod error_kind {
    use super::*;
    const _: ErrorKind = ErrorKind::Malformed;
    const _: ErrorKind = ErrorKind::Invalid;
    const _: ErrorKind = ErrorKind::TooLarge;
    const _: ErrorKind = ErrorKind::NotFound;
    const _: ErrorKind = ErrorKind::Conflict;
    const _: ErrorKind = ErrorKind::Stale;
    const _: ErrorKind = ErrorKind::Unreadable;
    const _: ErrorKind = ErrorKind::Unavailable;
    const _: ErrorKind = ErrorKind::Store;
    const _: ErrorKind = ErrorKind::Denied;
}

mod counts {
    use super::*;
    fn of(this: &Counts, filter: StatusFilter) -> u64 { Counts::of(this, filter) }
    fn fields(this: &Counts) { let _: &u64 = &this.waiting; let _: &u64 = &this.ready; let _: &u64 = &this.scheduled; let _: &u64 = &this.active; let _: &u64 = &this.completed; let _: &u64 = &this.failed; let _: &u64 = &this.terminated; let _: &u64 = &this.cancelled; let _: &u64 = &this.total; let _: &u64 = &this.unreadable; }
}

mod edit {
    use super::*;
    fn new() -> Edit { Edit::new() }
    fn payload(this: Edit, payload: Json) -> Edit { Edit::payload(this, payload) }
    fn if_version(this: Edit, version: impl Into<String>) -> Edit { Edit::if_version(this, version) }
    fn from_request(text: &str) -> Result<Edit> { Edit::from_request(text) }
}

mod job {
    use super::*;
    fn fields(this: &Job) { let _: &JobState = &this.state; let _: &Json = &this.payload; let _: &Option<Json> = &this.result; let _: &Vec<LogEntry> = &this.log; }
}

mod job_id {
    use super::*;
    fn random() -> JobId { JobId::random() }
}

mod job_state {
    use super::*;
    fn is_due(this: &JobState, now: DateTime<Utc>) -> bool { JobState::is_due(this, now) }
    fn listed_under(this: &JobState, now: DateTime<Utc>) -> StatusFilter { JobState::listed_under(this, now) }
    fn is_under(this: &JobState, filter: StatusFilter, now: DateTime<Utc>) -> bool { JobState::is_under(this, filter, now) }
    fn repeats(this: &JobState) -> bool { JobState::repeats(this) }
    fn version(this: &JobState) -> String { JobState::version(this) }
    fn fields(this: &JobState) { let _: &JobId = &this.id; let _: &QueueName = &this.queue; let _: &String = &this.name; let _: &Option<String> = &this.unique_key; let _: &Status = &this.status; let _: &Priority = &this.priority; let _: &DateTime<Utc> = &this.date_created; let _: &DateTime<Utc> = &this.date_enable; let _: &Option<DateTime<Utc>> = &this.date_started; let _: &Option<DateTime<Utc>> = &this.date_finished; let _: &Duration = &this.timeout; let _: &u32 = &this.retry_max; let _: &Duration = &this.retry_delay; let _: &RetryBackoff = &this.backoff; let _: &u32 = &this.retry_count; let _: &Repeat = &this.repeat; let _: &Duration = &this.repeat_delay; let _: &u32 = &this.process_count; let _: &u32 = &this.pass_backs; let _: &f64 = &this.progress; let _: &Arc<str> = &this.queue_id; let _: &Option<Arc<str>> = &this.worker; let _: &Option<String> = &this.error; let _: &u64 = &this.revision; }
}

mod job_summary {
    use super::*;
    fn fields(this: &JobSummary) { let _: &JobState = &this.state; let _: &String = &this.preview; }
}

mod json {
    use super::*;
    fn new<T: Serialize + ?Sized>(value: &T) -> Result<Json> { Json::new(value) }
    fn parse(text: &str) -> Result<Json> { Json::parse(text) }
    fn as_str(this: &Json) -> &str { Json::as_str(this) }
    fn is_null(this: &Json) -> bool { Json::is_null(this) }
    fn to<T: DeserializeOwned>(this: &Json) -> Result<T> { Json::to(this) }
    fn pretty_tokens(this: &Json) -> Vec<(Token, &str)> { Json::pretty_tokens(this) }
    fn pretty(this: &Json) -> String { Json::pretty(this) }
}

mod level {
    use super::*;
    const _: Level = Level::Information;
    const _: Level = Level::Warning;
    const _: Level = Level::Error;
}

mod list_query {
    use super::*;
    fn new(filter: StatusFilter) -> ListQuery { ListQuery::new(filter) }
    fn limit(this: ListQuery, limit: usize) -> ListQuery { ListQuery::limit(this, limit) }
    fn search(this: ListQuery, search: impl Into<String>) -> ListQuery { ListQuery::search(this, search) }
    fn after(this: ListQuery, cursor: Option<String>) -> ListQuery { ListQuery::after(this, cursor) }
}

mod log_entry {
    use super::*;
    fn is_claim(this: &LogEntry) -> bool { LogEntry::is_claim(this) }
    fn is_completion(this: &LogEntry) -> bool { LogEntry::is_completion(this) }
    fn is_pass_back(this: &LogEntry) -> bool { LogEntry::is_pass_back(this) }
    fn is_retry(this: &LogEntry) -> bool { LogEntry::is_retry(this) }
    fn is_progress(this: &LogEntry) -> bool { LogEntry::is_progress(this) }
    fn error(this: &LogEntry) -> Option<String> { LogEntry::error(this) }
    fn stack(this: &LogEntry) -> Option<&str> { LogEntry::stack(this) }
    fn fields(this: &LogEntry) { let _: &DateTime<Utc> = &this.date; let _: &Arc<str> = &this.queue_id; let _: &Option<String> = &this.message; let _: &Level = &this.level; let _: &Option<Status> = &this.status; let _: &u32 = &this.retry_count; let _: &Option<u32> = &this.process_count; let _: &Option<Json> = &this.data; let _: &Option<u64> = &this.duration; let _: &Option<String> = &this.error_message; let _: &Option<String> = &this.error_stack; let _: &Option<DateTime<Utc>> = &this.date_enable; let _: &Option<String> = &this.by; let _: &Option<String> = &this.reason; }
}

mod log_line {
    use super::*;
    fn new(level: Level, message: impl AsRef<str>) -> LogLine { LogLine::new(level, message) }
    fn data(this: LogLine, data: Json) -> LogLine { LogLine::data(this, data) }
}

mod log_tail {
    use super::*;
    fn fields(this: &LogTail) { let _: &JobState = &this.state; let _: &Vec<LogEntry> = &this.entries; }
}

mod new_job {
    use super::*;
    fn new<T: Serialize + ?Sized>(payload: &T) -> Result<NewJob> { NewJob::new(payload) }
    fn id(this: NewJob, id: JobId) -> NewJob { NewJob::id(this, id) }
    fn unique_key(this: NewJob, key: impl AsRef<str>) -> NewJob { NewJob::unique_key(this, key) }
    fn from_request(text: &str) -> Result<NewJob> { NewJob::from_request(text) }
    fn all_from_request(text: &str) -> Result<Vec<NewJob>> { NewJob::all_from_request(text) }
}

mod page {
    use super::*;
    fn fields(this: &Page) { let _: &Vec<JobSummary> = &this.jobs; let _: &Vec<Unreadable> = &this.unreadable; let _: &Option<String> = &this.next; let _: &Option<Searched> = &this.searched; }
}

mod pause {
    use super::*;
    fn fields(this: &Pause) { let _: &DateTime<Utc> = &this.since; let _: &Option<DateTime<Utc>> = &this.until; let _: &Option<String> = &this.reason; let _: &Option<String> = &this.by; }
}

mod priority {
    use super::*;
    fn as_str(this: Priority) -> &'static str { Priority::as_str(this) }
    const ALL: &[Priority] = Priority::ALL;
    const _: Priority = Priority::Highest;
    const _: Priority = Priority::High;
    const _: Priority = Priority::Medium;
    const _: Priority = Priority::Normal;
    const _: Priority = Priority::Low;
    const _: Priority = Priority::Lowest;
}

mod queue_name {
    use super::*;
    fn as_str(this: &QueueName) -> &str { QueueName::as_str(this) }
}

mod queue_summary {
    use super::*;
    fn fields(this: &QueueSummary) { let _: &QueueName = &this.name; let _: &bool = &this.paused; let _: &Option<Pause> = &this.pause; let _: &Option<usize> = &this.concurrency; let _: &Option<RateLimit> = &this.rate_limit; let _: &Counts = &this.counts; }
}

mod rate_limit {
    use super::*;
    fn new(jobs: u32, per: Duration) -> Result<RateLimit> { RateLimit::new(jobs, per) }
    fn fields(this: &RateLimit) { let _: &u32 = &this.jobs; let _: &Duration = &this.per; }
}

mod repeat {
    use super::*;
    const _: Repeat = Repeat::Never;
    const _: Repeat = Repeat::Forever;
    const _: fn(u32) -> Repeat = Repeat::Times;
}

mod retry_backoff {
    use super::*;
    const _: RetryBackoff = RetryBackoff::Linear;
    const _: RetryBackoff = RetryBackoff::Exponential;
}

mod searched {
    use super::*;
    fn fields(this: &Searched) { let _: &u64 = &this.jobs; let _: &u64 = &this.of; }
}

mod status {
    use super::*;
    fn as_str(this: Status) -> &'static str { Status::as_str(this) }
    fn is_finished(this: Status) -> bool { Status::is_finished(this) }
    fn is_pending(this: Status) -> bool { Status::is_pending(this) }
    fn can_cancel(this: Status) -> bool { Status::can_cancel(this) }
    fn can_retry(this: Status) -> bool { Status::can_retry(this) }
    fn can_edit(this: Status) -> bool { Status::can_edit(this) }
    const _: Status = Status::Waiting;
    const _: Status = Status::Active;
    const _: Status = Status::Completed;
    const _: Status = Status::Failed;
    const _: Status = Status::Terminated;
    const _: Status = Status::Cancelled;
}

mod status_filter {
    use super::*;
    fn as_str(this: StatusFilter) -> &'static str { StatusFilter::as_str(this) }
    const _: StatusFilter = StatusFilter::All;
    const _: StatusFilter = StatusFilter::Ready;
    const _: StatusFilter = StatusFilter::Scheduled;
    const _: fn(Status) -> StatusFilter = StatusFilter::Only;
    const _: StatusFilter = StatusFilter::Unreadable;
}

mod token {
    use super::*;
    const _: Token = Token::Punctuation;
    const _: Token = Token::Key;
    const _: Token = Token::String;
    const _: Token = Token::Number;
    const _: Token = Token::Literal;
}

mod unreadable {
    use super::*;
    fn fields(this: &Unreadable) { let _: &String = &this.id; let _: &String = &this.cause; }
}

mod worker_info {
    use super::*;
    fn is_remote(this: &WorkerInfo) -> bool { WorkerInfo::is_remote(this) }
    fn is_alive(this: &WorkerInfo, now: DateTime<Utc>) -> bool { WorkerInfo::is_alive(this, now) }
    fn fields(this: &WorkerInfo) { let _: &Arc<str> = &this.id; let _: &QueueName = &this.queue; let _: &usize = &this.concurrency; let _: &usize = &this.running; let _: &DateTime<Utc> = &this.date_started; let _: &DateTime<Utc> = &this.date_heartbeat; let _: &Duration = &this.heartbeat_limit; }
}

mod connection {
    use super::*;
    async fn connect(url: &str) -> Result<Jobdeck> { Jobdeck::connect(url).await }
    async fn connect_with(url: &str, options: Options) -> Result<Jobdeck> { Jobdeck::connect_with(url, options).await }
    async fn queue(this: &Jobdeck, name: impl AsRef<str>) -> Result<Queue> { Jobdeck::queue(this, name).await }
    async fn existing_queue(this: &Jobdeck, name: impl AsRef<str>) -> Result<Queue> { Jobdeck::existing_queue(this, name).await }
    async fn queue_with(this: &Jobdeck, name: impl AsRef<str>, options: QueueOptions) -> Result<Queue> { Jobdeck::queue_with(this, name, options).await }
    async fn queue_names(this: &Jobdeck) -> Result<Vec<QueueName>> { Jobdeck::queue_names(this).await }
    async fn add(this: &Jobdeck, queue: impl AsRef<str>, job: NewJob) -> Result<Added> { Jobdeck::add(this, queue, job).await }
    async fn add_all(this: &Jobdeck, queue: impl AsRef<str>, jobs: Vec<NewJob>) -> Result<Vec<Added>> { Jobdeck::add_all(this, queue, jobs).await }
    async fn workers(this: &Jobdeck) -> Result<Vec<WorkerInfo>> { Jobdeck::workers(this).await }
    fn now(this: &Jobdeck) -> DateTime<Utc> { Jobdeck::now(this) }
    async fn ping(this: &Jobdeck) -> Result<()> { Jobdeck::ping(this).await }
    async fn shutdown(this: &Jobdeck) { Jobdeck::shutdown(this).await }
    async fn queue_of(this: &Jobdeck, id: JobId) -> Result<Queue> { Jobdeck::queue_of(this, id).await }
    async fn back_up(url: &str, to: impl AsRef<Path>) -> Result<()> { Jobdeck::back_up(url, to).await }
}

mod options {
    use super::*;
    fn new() -> Options { Options::new() }
    fn heartbeat_limit(this: Options, heartbeat_limit: Duration) -> Options { Options::heartbeat_limit(this, heartbeat_limit) }
    fn lease_grace(this: Options, lease_grace: Duration) -> Options { Options::lease_grace(this, lease_grace) }
    fn review_every(this: Options, review_every: Option<Duration>) -> Options { Options::review_every(this, review_every) }
    fn rescan_every(this: Options, rescan_every: Option<Duration>) -> Options { Options::rescan_every(this, rescan_every) }
    fn dispatch(this: Options, dispatch: Arc<dyn Dispatch>) -> Options { Options::dispatch(this, dispatch) }
}

mod event {
    use super::*;
    const _: fn(JobEvent, Arc<JobState>) -> Event = Event::Job;
    const _: fn(JobId) -> Event = Event::Removed;
    const _: Event = Event::Paused;
    const _: Event = Event::Resumed;
    const _: fn(Reviewed) -> Event = Event::Reviewed;
    const _: Event = Event::Reset;
    const _: Event = Event::Dropped;
    const _: fn(WorkerEvent, Arc<str>) -> Event = Event::Worker;
    const _: fn(Error) -> Event = Event::Error;
    const _: Event = Event::Resync;
}

mod events {
    use super::*;
    async fn next(this: &mut Events) -> Option<Event> { Events::next(this).await }
    fn try_next(this: &mut Events) -> Option<Event> { Events::try_next(this) }
}

mod job_event {
    use super::*;
    const _: JobEvent = JobEvent::Added;
    const _: JobEvent = JobEvent::Active;
    const _: JobEvent = JobEvent::Progress;
    const _: JobEvent = JobEvent::Log;
    const _: JobEvent = JobEvent::Completed;
    const _: JobEvent = JobEvent::Failed;
    const _: JobEvent = JobEvent::Terminated;
    const _: JobEvent = JobEvent::Cancelled;
    const _: JobEvent = JobEvent::Retried;
    const _: JobEvent = JobEvent::Updated;
}

mod worker_event {
    use super::*;
    const _: WorkerEvent = WorkerEvent::Started;
    const _: WorkerEvent = WorkerEvent::Idle;
    const _: WorkerEvent = WorkerEvent::Paused;
    const _: WorkerEvent = WorkerEvent::Resumed;
    const _: WorkerEvent = WorkerEvent::Stopping;
    const _: WorkerEvent = WorkerEvent::Stopped;
}

mod added {
    use super::*;
    fn fields(this: &Added) { let _: &Job = &this.job; let _: &bool = &this.is_new; }
}

mod queue {
    use super::*;
    fn name(this: &Queue) -> &QueueName { Queue::name(this) }
    fn worker(this: &Queue) -> WorkerBuilder { Queue::worker(this) }
    async fn events(this: &Queue) -> Events { Queue::events(this).await }
    async fn cancel(this: &Queue, id: JobId, reason: Option<&str>) -> Result<JobState> { Queue::cancel(this, id, reason).await }
    async fn retry(this: &Queue, id: JobId, at: Option<DateTime<Utc>>) -> Result<JobState> { Queue::retry(this, id, at).await }
    async fn delay(this: &Queue, id: JobId, delay: Duration) -> Result<JobState> { Queue::delay(this, id, delay).await }
    async fn delay_until(this: &Queue, id: JobId, date: DateTime<Utc>) -> Result<JobState> { Queue::delay_until(this, id, date).await }
    async fn edit(this: &Queue, id: JobId, edit: Edit) -> Result<JobState> { Queue::edit(this, id, edit).await }
    async fn log(this: &Queue, id: JobId, line: impl Into<LogLine>) -> Result<JobState> { Queue::log(this, id, line).await }
    async fn remove(this: &Queue, id: JobId) -> Result<JobState> { Queue::remove(this, id).await }
    async fn add(this: &Queue, job: NewJob) -> Result<Added> { Queue::add(this, job).await }
    async fn add_all(this: &Queue, jobs: impl IntoIterator<Item = NewJob>) -> Result<Vec<Added>> { Queue::add_all(this, jobs).await }
    async fn pause(this: &Queue, reason: Option<&str>, length: Option<Duration>) -> Result<Pause> { Queue::pause(this, reason, length).await }
    async fn resume(this: &Queue) -> Result<()> { Queue::resume(this).await }
    async fn current_pause(this: &Queue) -> Result<Option<Pause>> { Queue::current_pause(this).await }
    async fn set_concurrency(this: &Queue, jobs: Option<usize>) -> Result<()> { Queue::set_concurrency(this, jobs).await }
    async fn review(this: &Queue) -> Result<Reviewed> { Queue::review(this).await }
    async fn reset(this: &Queue) -> Result<u64> { Queue::reset(this).await }
    async fn stop(this: &Queue) { Queue::stop(this).await }
    async fn delete(this: Queue) -> Result<()> { Queue::delete(this).await }
    async fn list(this: &Queue, query: &ListQuery) -> Result<Page> { Queue::list(this, query).await }
    async fn get(this: &Queue, id: JobId) -> Result<Option<Job>> { Queue::get(this, id).await }
    async fn job(this: &Queue, id: JobId) -> Result<Job> { Queue::job(this, id).await }
    async fn log_since(this: &Queue, id: JobId, revision: u64) -> Result<LogTail> { Queue::log_since(this, id, revision).await }
    async fn summary(this: &Queue) -> Result<QueueSummary> { Queue::summary(this).await }
    async fn index_progress(this: &Queue) -> Result<Option<f64>> { Queue::index_progress(this).await }
    async fn find(this: &Queue, predicate: impl FnMut(&Job) -> bool) -> Result<Vec<Job>> { Queue::find(this, predicate).await }
    async fn find_by_name(this: &Queue, name: &str) -> Result<Vec<Job>> { Queue::find_by_name(this, name).await }
    async fn contains_name(this: &Queue, name: &str) -> Result<bool> { Queue::contains_name(this, name).await }
}

mod queue_options {
    use super::*;
    fn new() -> QueueOptions { QueueOptions::new() }
    fn limit_job_logs(this: QueueOptions, entries: usize) -> QueueOptions { QueueOptions::limit_job_logs(this, entries) }
    fn remove_finished_jobs(this: QueueOptions, retention: Retention) -> QueueOptions { QueueOptions::remove_finished_jobs(this, retention) }
    fn fence_node_workers(this: QueueOptions, is_on: bool) -> QueueOptions { QueueOptions::fence_node_workers(this, is_on) }
    fn rate_limit(this: QueueOptions, limit: Option<RateLimit>) -> QueueOptions { QueueOptions::rate_limit(this, limit) }
    fn redact(this: QueueOptions, paths: impl IntoIterator<Item = impl Into<String>>) -> QueueOptions { QueueOptions::redact(this, paths) }
    fn check(this: &QueueOptions) -> Result<()> { QueueOptions::check(this) }
}

mod retention {
    use super::*;
    const AT_ONCE: Retention = Retention::AT_ONCE;
    const _: Retention = Retention::Forever;
    const _: fn(Duration) -> Retention = Retention::For;
}

mod reviewed {
    use super::*;
    fn fields(this: &Reviewed) { let _: &usize = &this.failed; let _: &usize = &this.removed; }
}

mod attempt {
    use super::*;
    fn payload<T>(this: &Attempt<T>) -> &T { Attempt::payload(this) }
    fn id<T>(this: &Attempt<T>) -> JobId { Attempt::id(this) }
    fn state<T>(this: &Attempt<T>) -> &JobState { Attempt::state(this) }
    async fn progress<T>(this: &Attempt<T>, percent: f64) -> Result<()> { Attempt::progress(this, percent).await }
    async fn log<T>(this: &Attempt<T>, line: impl Into<LogLine>) -> Result<()> { Attempt::log(this, line).await }
    fn stopped<T>(this: &Attempt<T>) -> impl Future<Output = ()> + Send + 'static + use<T> { Attempt::stopped(this) }
    fn is_stopped<T>(this: &Attempt<T>) -> bool { Attempt::is_stopped(this) }
}

mod cancel {
    use super::*;
    fn because(reason: impl Into<String>) -> Cancel { Cancel::because(reason) }
}

mod failure {
    use super::*;
    fn new(message: impl Into<String>, stack: impl Into<String>) -> Failure { Failure::new(message, stack) }
    fn retry_after(this: Failure, wait: Duration) -> Failure { Failure::retry_after(this, wait) }
}

mod pass_back {
    use super::*;
    fn new() -> PassBack { PassBack::new() }
    fn with(edit: Edit) -> PassBack { PassBack::with(edit) }
}

mod worker {
    use super::*;
    fn id(this: &Worker) -> &str { Worker::id(this) }
    fn concurrency(this: &Worker) -> usize { Worker::concurrency(this) }
    fn set_concurrency(this: &Worker, jobs: usize) -> Result<()> { Worker::set_concurrency(this, jobs) }
    fn running(this: &Worker) -> usize { Worker::running(this) }
    async fn idle(this: &Worker) { Worker::idle(this).await }
    async fn pause(this: &Worker) { Worker::pause(this).await }
    fn resume(this: &Worker) { Worker::resume(this) }
    fn is_paused(this: &Worker) -> bool { Worker::is_paused(this) }
    async fn stop(this: &Worker) { Worker::stop(this).await }
    async fn stop_now(this: &Worker) { Worker::stop_now(this).await }
}

mod worker_builder {
    use super::*;
    fn concurrency<L>(this: WorkerBuilder<L>, jobs: usize) -> WorkerBuilder<L> { WorkerBuilder::concurrency(this, jobs) }
    fn drain_for<L>(this: WorkerBuilder<L>, period: Duration) -> WorkerBuilder<L> { WorkerBuilder::drain_for(this, period) }
    fn stop_grace<L>(this: WorkerBuilder<L>, period: Duration) -> WorkerBuilder<L> { WorkerBuilder::stop_grace(this, period) }
    fn layer<L, N>(this: WorkerBuilder<L>, layer: N) -> WorkerBuilder<Stack<N, L>> { WorkerBuilder::layer(this, layer) }
}

mod entry {
    use super::*;
    fn id(this: &Entry) -> JobId { Entry::id(this) }
    fn queue(this: &Entry) -> &QueueName { Entry::queue(this) }
    fn rank(this: &Entry) -> Rank { Entry::rank(this) }
}

#[cfg(feature = "redis")]
mod redis_dispatch {
    use super::*;
    fn new(url: &str, namespace: &str) -> Result<RedisDispatch> { RedisDispatch::new(url, namespace) }
}

mod outcome {
    use super::*;
    const _: fn(Json) -> Outcome = Outcome::Completed;
    const _: fn(String) -> Outcome = Outcome::Failed;
    const _: fn(String) -> Outcome = Outcome::Cancelled;
    const _: fn(Edit) -> Outcome = Outcome::PassedBack;
}

mod trial {
    use super::*;
    fn fields(this: &Trial) { let _: &Outcome = &this.outcome; let _: &Option<f64> = &this.progress; let _: &Vec<String> = &this.log; }
}

mod fields {
    use super::*;
    fn parse<'a>(text: &'a str, known: &[&str]) -> Result<Fields<'a>> { Fields::parse(text, known) }
    fn read<'a, T>(this: &Fields<'a>, key: &str, read: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> { Fields::read(this, key, read) }
    fn require<'a, T>(this: &Fields<'a>, key: &str, read: impl FnOnce(&str) -> Result<T>) -> Result<T> { Fields::require(this, key, read) }
    fn text<'a>(this: &Fields<'a>, key: &str) -> Result<Option<String>> { Fields::text(this, key) }
    fn list<'a, T>(this: &Fields<'a>, key: &str, read: impl Fn(&str) -> Result<T>) -> Result<Option<Vec<T>>> { Fields::list(this, key, read) }
    fn json<'a>(this: &Fields<'a>, key: &str) -> Result<Option<Json>> { Fields::json(this, key) }
}

mod input {
    use super::*;
    fn duration(text: &str) -> Result<Duration> { jobdeck::input::duration(text) }
    fn typed_duration(text: &str) -> Result<Duration> { jobdeck::input::typed_duration(text) }
    fn date(text: &str) -> Result<DateTime<Utc>> { jobdeck::input::date(text) }
    fn flag(text: &str) -> Result<bool> { jobdeck::input::flag(text) }
    fn count(text: &str) -> Result<u32> { jobdeck::input::count(text) }
    fn choice<T: Copy + Display>(text: &str, choices: &[T]) -> Result<T> { jobdeck::input::choice(text, choices) }
    fn name(text: &str) -> Result<String> { jobdeck::input::name(text) }
}

mod limits {
    use super::*;
    const JSON_BYTES: usize = jobdeck::limits::JSON_BYTES;
    const JSON_DEPTH: usize = jobdeck::limits::JSON_DEPTH;
    const JOBS_PER_ADD: usize = jobdeck::limits::JOBS_PER_ADD;
    const LOG_MESSAGE_BYTES: usize = jobdeck::limits::LOG_MESSAGE_BYTES;
    const LOG_BYTES: usize = jobdeck::limits::LOG_BYTES;
    const NAME_BYTES: usize = jobdeck::limits::NAME_BYTES;
    const QUEUE_NAME_BYTES: usize = jobdeck::limits::QUEUE_NAME_BYTES;
    const PAGE_ROWS: usize = jobdeck::limits::PAGE_ROWS;
    const SEARCH_BYTES: usize = jobdeck::limits::SEARCH_BYTES;
    const JOBS_PER_OPERATION: u64 = jobdeck::limits::JOBS_PER_OPERATION;
    const LONGEST_DURATION: Duration = jobdeck::limits::LONGEST_DURATION;
}
