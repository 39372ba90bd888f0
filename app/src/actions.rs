//! What operators do. It lives above the pages, so that a dialog outlasts the row that opened it.

mod buttons;
mod prompts;

use jobdeck::{JobState, QueueName, Result};
use leptos::prelude::*;
use leptos::task::spawn_local;

pub(crate) use self::buttons::{JobButtons, PauseButton};
pub(crate) use self::prompts::Prompts;
use crate::calls::{self, flat};
use crate::live::Live;
use crate::parts::Toasts;
use crate::protocol::{Action, WholeJob};
use crate::words;

/// A question to ask before acting.
#[derive(Debug, Clone)]
pub(crate) enum Prompt {
    Cancel(JobState),
    Delay(JobState),
    Delete(JobState),
    Edit(WholeJob),
    /// Of a job that has succeeded.
    Rerun(JobState),
    Pause(QueueName),
}

#[derive(Clone, Copy)]
pub(crate) struct Actions {
    pub(crate) prompt: RwSignal<Option<Prompt>>,
    live: Live,
    toasts: Toasts,
}

impl Actions {
    pub(crate) fn provide(live: Live, toasts: Toasts) {
        provide_context(Self { prompt: RwSignal::new(None), live, toasts });
    }

    pub(crate) fn get() -> Self {
        expect_context()
    }

    pub(crate) fn ask(self, prompt: Prompt) {
        self.prompt.set(Some(prompt));
    }

    pub(crate) fn ask_to_edit(self, job: &JobState) {
        let (queue, id) = (job.queue.to_string(), job.id.to_string());
        self.without_asking(async move {
            flat(calls::load_whole_job(queue, id).await).map(|job| self.ask(Prompt::Edit(job)))
        });
    }

    /// Runs something whose failure has no form to be shown in.
    pub(crate) fn without_asking(self, action: impl Future<Output = Result<()>> + 'static) {
        spawn_local(async move { action.await.unwrap_or_else(|error| self.toasts.complain(error)) });
    }

    pub(crate) async fn perform(self, job: JobState, action: Action) -> Result<()> {
        let after = flat(calls::act(job.queue, job.id, action.clone()).await)?;
        let name = &after.name;
        self.toasts.say(match action {
            Action::Cancel { .. } => format!("Cancelled {name}"),
            Action::Retry => format!("Retrying {name}"),
            Action::RunNow => format!("{name} is ready to run"),
            Action::Delay { .. } => {
                format!("{name} is due {}", words::relative(after.date_enable, self.live.exact_now()))
            }
            Action::Edit { .. } => format!("Saved {name}"),
            Action::Delete => format!("Deleted {name}"),
        });
        Ok(())
    }

    /// Pauses for this reason, or resumes if there is none.
    pub(crate) async fn set_pause(self, queue: QueueName, reason: Option<String>) -> Result<()> {
        let done = format!("{} {queue}", if reason.is_some() { "Paused" } else { "Resumed" });
        flat(calls::set_pause(queue, reason).await).map(|()| self.toasts.say(done))
    }
}
