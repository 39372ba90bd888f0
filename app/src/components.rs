//! Pieces that several pages use.

mod copy;
mod details;
mod error_page;
mod field;
mod job_form;
mod job_outlook;
mod job_row;
mod json_editor;
mod json_view;
mod marks;
mod pager;
mod parts;
mod plot;
mod stable_list;
mod title;
mod toasts;
mod when;

pub(crate) use copy::{CopyButton, Snippet};
pub(crate) use details::track_open;
pub(crate) use error_page::{ErrorPage, Loaded};
pub(crate) use field::{ChoiceField, FormError, FormErrors, TextField, queue_options};
pub(crate) use job_form::{JobFields, JobForm, PriorityField};
pub(crate) use job_row::{Row, job_row};
pub(crate) use json_editor::{JsonEditor, typed_payload};
pub(crate) use json_view::JsonView;
pub(crate) use marks::{Moment, ProgressBar, StatusMark};
pub(crate) use pager::{CursorPager, Pager};
pub(crate) use parts::{Each, Part, Parts, following};
pub(crate) use plot::{ATTEMPTS, Chart, Plot, Series, Shape, pointed_step};
pub(crate) use stable_list::{StableList, catch_up, steady};
pub(crate) use title::Title;
pub(crate) use toasts::{Toaster, Toasts};
pub(crate) use when::{When, WhenField};
