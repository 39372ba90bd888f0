use std::time::Duration;

use leptos::prelude::*;

use super::Each;
use crate::words;

const SHOWN_FOR: Duration = Duration::from_secs(5);
const MOST_SHOWN: usize = 3;

#[derive(Clone)]
struct Toast {
    id: u64,
    text: String,
    is_error: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Toasts {
    shown: RwSignal<Vec<Toast>>,
    count: StoredValue<u64>,
}

impl Toasts {
    pub(crate) fn provide() -> Self {
        let toasts = Self { shown: RwSignal::new(Vec::new()), count: StoredValue::new(0) };
        provide_context(toasts);
        toasts
    }

    pub(crate) fn get() -> Self {
        expect_context()
    }

    pub(crate) fn say(self, text: impl Into<String>) {
        self.show(text.into(), false, SHOWN_FOR);
    }

    pub(crate) fn complain(self, cause: impl ToString) {
        self.show(words::sentence(&cause.to_string()), true, SHOWN_FOR * 2);
    }

    fn show(self, text: String, is_error: bool, time: Duration) {
        self.count.update_value(|count| *count += 1);
        let id = self.count.get_value();
        self.shown.update(|shown| {
            shown.push(Toast { id, text, is_error });
            // An error outlasts successes, which may come by the dozen from the same key.
            if shown.len() > MOST_SHOWN {
                shown.remove(shown[..MOST_SHOWN].iter().position(|toast| !toast.is_error).unwrap_or(0));
            }
        });
        set_timeout(move || self.shown.update(|shown| shown.retain(|toast| toast.id != id)), time);
    }
}

#[component]
pub(crate) fn Toaster() -> AnyView {
    let toasts = Toasts::get();
    view! {
        <div class="toasts" aria-live="polite">
            <Each each=move || toasts.shown.get() key=|toast| toast.id let:toast>
                <p class="toast" data-status=if toast.is_error { "terminated" } else { "completed" }>
                    <i class="dot"></i>
                    <span>{toast.text}</span>
                </p>
            </Each>
        </div>
    }
    .into_any()
}
