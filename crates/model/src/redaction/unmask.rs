//! Puts real values back where an edited payload still has their masks.
//!
//! A secret must never move to another owner, such as from one customer in a list to the next. In an object, the key
//! says whose it is. In an array the index does not, since items can be moved, dropped and added. So an item gets its
//! secrets back only if it reads exactly as it was shown, and a mask that cannot be matched is refused.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use serde_json::Value;
use serde_json::value::RawValue;

use crate::Result;

pub(super) const MASK: &str = "\"[redacted]\"";

/// Names the place of `key` in `object`. A key with a dot is quoted, to tell it from a path of nested keys.
pub(super) fn place_of_key(object: &str, key: &str) -> String {
    if key.contains('.') { format!("{object}.{key:?}") } else { format!("{object}.{key}") }
}

/// A part of the stored payload.
#[derive(Clone, Copy)]
struct Old<'a> {
    real: &'a str,
    shown: &'a str,
}

/// Replaces each mask in `new` with its value in the `real` payload, which the editor saw as `shown`. `hidden` holds
/// the redacted places in `new`. The error is the place of a mask that stands for nothing.
pub(super) fn restore(
    new: &str,
    real: &str,
    shown: &str,
    hidden: &HashSet<String>,
) -> Result<String, String> {
    let mut secrets: Vec<(&str, &str)> = Vec::new();
    match_masks(new, Some(Old { real, shown }), "", hidden, &mut secrets)?;
    // Each mask is a slice of `new`. Replacing just those keeps the order of keys and the spelling of numbers.
    secrets.sort_unstable_by_key(|(mask, _)| mask.as_ptr());
    let (mut restored, mut copied_to) = (String::new(), 0);
    for (mask, secret) in secrets {
        let start = mask.as_ptr().addr() - new.as_ptr().addr();
        restored.extend([&new[copied_to..start], secret]);
        copied_to = start + mask.len();
    }
    Ok(restored + &new[copied_to..])
}

fn fields(json: &str) -> BTreeMap<String, &RawValue> {
    serde_json::from_str(json).unwrap_or_default()
}

fn items(json: &str) -> Vec<&str> {
    serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default().into_iter().map(RawValue::get).collect()
}

/// Returns a form of `item` that is equal for items which differ only in the order of their keys.
fn identity(item: &str) -> String {
    serde_json::from_str(item).map_or_else(|_| item.to_owned(), |item: Value| item.to_string())
}

fn match_masks<'a>(
    new: &'a str,
    old: Option<Old<'a>>,
    place: &str,
    hidden: &HashSet<String>,
    secrets: &mut Vec<(&'a str, &'a str)>,
) -> Result<(), String> {
    if !new.contains(MASK) {
        return Ok(());
    }
    if new == MASK {
        // A path with an index may not cover a moved item's new place. The secret is not restored there, since everyone
        // could then read it.
        let old = old.filter(|old| old.shown == MASK && (old.real == MASK || hidden.contains(place)));
        secrets.push((new, old.ok_or_else(|| place.to_owned())?.real));
        return Ok(());
    }
    let Old { real, shown } = old.unwrap_or(Old { real: "", shown: "" });
    let (real_fields, shown_fields) = (fields(real), fields(shown));
    for (key, value) in fields(new) {
        let old = real_fields.get(&key).zip(shown_fields.get(&key));
        let old = old.map(|(real, shown)| Old { real: real.get(), shown: shown.get() });
        match_masks(value.get(), old, &place_of_key(place, &key), hidden, secrets)?;
    }

    let mut owners: HashMap<String, VecDeque<Old<'a>>> = HashMap::new();
    for (real, shown) in items(real).into_iter().zip(items(shown)).filter(|(_, shown)| shown.contains(MASK)) {
        owners.entry(identity(shown)).or_default().push_back(Old { real, shown });
    }
    let masked = items(new).into_iter().enumerate().filter(|(_, item)| item.contains(MASK));
    let masked: Vec<(usize, &str, String)> =
        masked.map(|(index, item)| (index, item, identity(item))).collect();
    // Items that look alike when masked are matched in order. If their number has changed, nothing says which is which,
    // so none of them is matched.
    let mut alike: HashMap<&str, usize> = HashMap::new();
    masked.iter().for_each(|(_, _, identity)| *alike.entry(identity).or_default() += 1);
    owners.retain(|identity, owners| alike.get(identity.as_str()) == Some(&owners.len()));
    for (index, item, identity) in &masked {
        let old = owners.get_mut(identity).and_then(VecDeque::pop_front);
        match_masks(item, old, &format!("{place}[{index}]"), hidden, secrets)?;
    }
    Ok(())
}
