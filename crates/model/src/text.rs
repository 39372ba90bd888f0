//! Shortens people's text for logs, lists and messages.

use crate::{Error, Result, limits};

const CUT_MARK: &str = "… [cut]";

/// `text` in at most `bytes` bytes, ending in a mark if any of it had to go.
pub fn cut(text: &str, bytes: usize) -> String {
    shorten(text, bytes, CUT_MARK)
}

/// The start of `text`, short enough for a row of a list.
pub fn preview(text: &str) -> String {
    start_of(text, PREVIEW_BYTES)
}

pub const PREVIEW_BYTES: usize = 240;

/// Shortens `text` to at most `bytes` bytes. No JSON ends in the mark [`MORE`], so it shows that a payload was cut.
pub fn start_of(text: &str, bytes: usize) -> String {
    shorten(text, bytes, MORE)
}

pub const MORE: &str = "…";

fn shorten(text: &str, bytes: usize, mark: &str) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(bytes.saturating_sub(mark.len()));
    format!("{}{mark}", &text[..end])
}

/// Trims an actor's reason, and cuts it to a length that can be stored. Returns `None` if it is blank.
pub fn reason(text: Option<&str>) -> Option<String> {
    text.map(str::trim).filter(|text| !text.is_empty()).map(|text| cut(text, limits::NAME_BYTES))
}

/// Someone's text, safe and short enough to show in a message.
pub fn quoted(text: &str) -> String {
    format!("{:?}", cut(text, 80))
}

/// Refuses a name or key that is too long.
pub fn check_label(field: &str, label: Option<&str>) -> Result<()> {
    if label.is_some_and(|label| label.len() > limits::NAME_BYTES) {
        let cause = format!("longer than the limit of {} bytes", limits::NAME_BYTES);
        return Err(Error::invalid(cause).within(field));
    }
    Ok(())
}
