//! Looks into a payload's JSON text. Numbers are compared as written, so that large ids stay exact.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::comparison::Comparison;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Wanted {
    /// A value that was typed in quotes, so `"0042"` is not a number and `"<none>"` is not a comparison.
    Text(String),
    /// An unquoted value. It is compared as a number if both sides can be read as one, and otherwise as text.
    Value(Comparison, String),
}

pub(super) fn contains(payload: &str, part: &str) -> bool {
    let payload = payload.to_lowercase();
    let in_a_string = serde_json::Value::from(part).to_string();
    payload.contains(part) || payload.contains(&in_a_string[1..in_a_string.len() - 1])
}

/// Whether `path` leads to the value that is sought. It goes through an array by an index, or else through each item.
pub(super) fn has_value(json: &str, path: &[String], sought: &Wanted) -> bool {
    let within = |value: &RawValue, path: &[String]| has_value(value.get(), path, sought);
    let (Wanted::Text(wanted) | Wanted::Value(_, wanted)) = sought;
    match (json.as_bytes().first(), path.split_first()) {
        (Some(b'{'), Some((key, rest))) => {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
            fields.iter().any(|(name, value)| name.to_lowercase() == *key && within(value, rest))
        }
        (Some(b'{' | b'['), None) if wanted == "*" => true,
        (Some(b'['), step) => {
            let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
            match step.and_then(|(key, rest)| Some((key.parse::<usize>().ok()?, rest))) {
                Some((index, rest)) => items.get(index).is_some_and(|item| within(item, rest)),
                None => items.iter().any(|item| within(item, path)),
            }
        }
        (Some(b'{'), None) | (_, Some(_)) => false,
        (_, None) => {
            let text = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()).to_lowercase();
            let Wanted::Value(comparison, _) = sought else { return fits(&text, wanted) };
            match order_as_numbers(&text, wanted) {
                Some(order) => comparison.holds(order),
                None if comparison.order.is_eq() => fits(&text, wanted),
                // Strings are compared as text, which serves for dates. A number is never ordered against text.
                None => {
                    json.starts_with('"')
                        && wanted.parse::<f64>().is_err()
                        && comparison.holds(text.as_str().cmp(wanted))
                }
            }
        }
    }
}

fn order_as_numbers(one: &str, other: &str) -> Option<Ordering> {
    match (one.parse::<i128>(), other.parse::<i128>()) {
        (Ok(one), Ok(other)) => Some(one.cmp(&other)),
        _ => {
            let finite = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
            finite(one)?.partial_cmp(&finite(other)?)
        }
    }
}

/// Whether `text` matches `pattern`, in which `*` stands for any text.
fn fits(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return text == pattern };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between
        .and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1)))
        .is_some()
}
