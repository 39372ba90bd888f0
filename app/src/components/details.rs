//! A `<details>` element whose content is drawn or read only while it is open.

use leptos::prelude::*;
use web_sys::{Element, Event};

/// The listener for its `toggle` event.
pub(crate) fn track_open<E: AsRef<Event>>(is_open: RwSignal<bool>) -> impl Fn(E) {
    move |event| is_open.set(event_target::<Element>(event.as_ref()).has_attribute("open"))
}
