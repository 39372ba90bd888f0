//! Masks secret values in payloads, results and logs, and puts the real values back into an edited payload.
//!
//! A reader who may not see secrets gets a mask for each value that a redacted path leads to. When that reader saves an
//! edit, each mask becomes the value that it stood for, or the edit is refused, so a mask never overwrites a secret.
//! Masking works on the JSON text, which keeps numbers exact and also covers a preview that is cut short.

mod unmask;

use std::collections::HashSet;
use std::iter::Peekable;
use std::sync::Arc;

use self::unmask::{MASK, place_of_key};
use crate::json::lexemes;
use crate::text::quoted;
use crate::{Actor, Error, EventKind, Job, Json, LogEntry, Result, json, limits, log_format, text};

/// Paths such as `card.number`. Case makes no difference, `*` is any key, and a path leads through every item of
/// an array.
#[derive(Debug, Clone, Default)]
pub struct Redaction(Arc<[String]>);

impl Redaction {
    pub fn new(paths: &[String]) -> Self {
        let tidy = |path: &String| {
            let path = path.to_lowercase().replace("[]", "").replace('[', ".").replace(']', "");
            let path = path.split('.').map(str::trim).collect::<Vec<&str>>().join(".");
            // A search spells paths with `payload.` in front. A payload may also have that key, so both are masked.
            path.strip_prefix("payload.").map(str::to_owned).into_iter().chain([path])
        };
        Self(paths.iter().flat_map(tidy).collect())
    }

    /// Returns the redaction that applies to `actor`. Nothing is hidden from a library caller, which has no actor.
    pub fn for_reader(actor: Option<&Actor>, paths: &[String]) -> Self {
        if actor.is_some_and(|actor| !actor.sees_secrets) { Self::new(paths) } else { Self::default() }
    }

    /// The same paths, in each payload of a workflow's request.
    #[must_use]
    pub fn in_workflow(&self) -> Self {
        Self(self.0.iter().map(|path| format!("jobs.*.payload.{path}")).collect())
    }

    pub fn check(paths: &[String]) -> Result<()> {
        match paths.iter().find(|path| path.split('.').any(|key| key.trim().is_empty())) {
            Some(path) => {
                Err(Error::invalid(format!("{} is not a path such as \"card.number\"", quoted(path))))
            }
            None => Ok(()),
        }
    }

    /// Masks JSON text, which may be a preview that is cut short.
    pub fn mask_text(&self, text: &str) -> String {
        if self.0.is_empty() {
            return text.to_owned();
        }
        let start = text.strip_suffix(text::MORE);
        self.rewrite(start.unwrap_or(text), |_, _| MASK.to_owned()) + start.map_or("", |_| text::MORE)
    }

    pub fn mask(&self, json: &mut Json) {
        if self.0.is_empty() {
            return;
        }
        let masked = self.mask_text(json.as_str());
        if masked != json.as_str() {
            *json = json::stored(masked).unwrap_or_default();
        }
    }

    /// Masks the payload, the log and also the result, since handlers often return what they were given.
    pub fn mask_job(&self, job: &mut Job) {
        job.result
            .iter_mut()
            .chain(&mut job.checkpoint)
            .chain([&mut job.payload])
            .for_each(|json| self.mask(json));
        self.mask_log(&mut job.log);
    }

    pub fn mask_log(&self, log: &mut [LogEntry]) {
        if self.0.is_empty() {
            return;
        }
        // An edit's old values hold the payload under `payload`, or at the top level if they are the whole job.
        let paths = Self(self.0.iter().flat_map(|path| [path.clone(), format!("payload.{path}")]).collect());
        for entry in log {
            let is_edit = matches!(log_format::decode(entry, None), EventKind::Edited { .. });
            let was_cut = |text: &str| {
                text.len() > limits::LOG_MESSAGE_BYTES / 2
                    && (text.starts_with("\"{") || text.starts_with("\"["))
            };
            match &mut entry.data {
                // Data that was too long is kept as a string, where no path can be followed, so all of it is masked.
                Some(data) if (is_edit && data.as_str().starts_with('"')) || was_cut(data.as_str()) => {
                    *data = json::stored(MASK.to_owned()).unwrap_or_default();
                }
                Some(data) => paths.mask(data),
                None => {}
            }
        }
    }

    /// `new`, with each mask replaced by the value that it stands for in `old`. A new job has no `old`.
    pub fn restore(&self, new: &Json, old: Option<&Json>) -> Result<Json> {
        if self.0.is_empty() || !new.as_str().contains(MASK) {
            return Ok(new.clone());
        }
        let mut hidden: Vec<String> = Vec::new();
        self.rewrite(new.as_str(), |place, value| {
            hidden.extend((value == MASK).then(|| place.to_owned()));
            value
        });
        let restored = match old {
            Some(old) => unmask::restore(
                new.as_str(),
                old.as_str(),
                &self.mask_text(old.as_str()),
                &hidden.into_iter().collect(),
            ),
            // A new job is refused only for a mask at a redacted path. Elsewhere that text is ordinary data.
            None => hidden.into_iter().next().map_or_else(|| Ok(new.to_string()), Err),
        };
        let restored = restored.map_err(|place| mask_left_at(&place))?;
        Json::parse(&restored).map_err(|error| error.within("payload"))
    }

    /// Refuses a payload that holds any mask. It is for a payload bound for another queue, where the masks could not be
    /// restored.
    pub fn refuse_masks(payload: &Json) -> Result<()> {
        if !payload.as_str().contains(MASK) {
            return Ok(());
        }
        // With no old payload every mask stands for nothing, so this gives the place of the first.
        let place = unmask::restore(payload.as_str(), "", "", &HashSet::new()).err();
        Err(mask_left_at(&place.unwrap_or_default()))
    }

    /// Rewrites each value that a path leads to with `replace`, which gets the value's place and its text.
    fn rewrite(&self, text: &str, replace: impl FnMut(&str, String) -> String) -> String {
        let mut walk = Walk { lexemes: lexemes(text).peekable(), written: String::new(), replace };
        walk.value(&self.0.iter().map(String::as_str).collect::<Vec<&str>>(), "");
        walk.written
    }
}

struct Walk<I: Iterator, F> {
    lexemes: Peekable<I>,
    written: String,
    replace: F,
}

impl<'a, I: Iterator<Item = &'a str>, F: FnMut(&str, String) -> String> Walk<I, F> {
    /// Copies one value, and replaces the secrets in it. `paths` holds the rest of each path that leads here.
    fn value(&mut self, paths: &[&str], place: &str) {
        let is_secret = paths.contains(&"");
        let Some(open) =
            self.lexemes.next_if(|next| matches!(*next, "{" | "[") && !is_secret && !paths.is_empty())
        else {
            let whole = self.whole_value();
            let text = if is_secret { (self.replace)(place, whole) } else { whole };
            return self.written.push_str(&text);
        };
        self.written.push_str(open);
        for index in 0_usize.. {
            self.written.extend(self.lexemes.next_if_eq(&","));
            if self.lexemes.peek().is_none_or(|next| matches!(*next, "}" | "]")) {
                return self.written.extend(self.lexemes.next());
            }
            if open == "[" {
                let within = [paths, &past(paths, &index.to_string())].concat();
                self.value(&within, &format!("{place}[{index}]"));
            } else {
                let key = self.lexemes.next().unwrap_or_default();
                self.written.extend([key].into_iter().chain(self.lexemes.next()));
                let key: String = serde_json::from_str(key).unwrap_or_default();
                self.value(&past(paths, &key.to_lowercase()), &place_of_key(place, &key));
            }
        }
    }

    fn whole_value(&mut self) -> String {
        let (mut text, mut depth) = (String::new(), 0);
        for lexeme in self.lexemes.by_ref() {
            text.push_str(lexeme);
            depth += i32::from(matches!(lexeme, "{" | "[")) - i32::from(matches!(lexeme, "}" | "]"));
            if depth <= 0 {
                break;
            }
        }
        text
    }
}

fn mask_left_at(place: &str) -> Error {
    Error::invalid("is the mask of a redacted value; type the real value").within(format!("payload{place}"))
}

/// What is left of the paths that lead through `key`.
fn past<'p>(paths: &[&'p str], key: &str) -> Vec<&'p str> {
    let rest = |path: &&'p str| {
        let rest = path.strip_prefix('*').or_else(|| path.strip_prefix(key))?;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
    };
    paths.iter().filter_map(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redaction() -> Redaction {
        Redaction::new(&[" Password ", "payload.card.number", "users[].pin", "keys.*"].map(String::from))
    }

    const PAYLOAD: &str = r#"{"PASSWORD":{"a":"s3cret"},"passwords":1970670598291982290,"card":{"number":"s3cret","é":1},"card.number":"s3cret","users":[{"pin":"s3cret1"},{"pin":"s3cret2"}],"keys":{"k":["s3cret"]}}"#;

    #[test]
    fn only_the_named_paths_are_masked() {
        let expected = r#"{"PASSWORD":M,"passwords":1970670598291982290,"card":{"number":M,"é":1},"card.number":M,"users":[{"pin":M},{"pin":M}],"keys":{"k":M}}"#;
        assert_eq!(redaction().mask_text(PAYLOAD), expected.replace('M', MASK));
    }

    #[test]
    fn no_start_of_a_payload_shows_a_secret() {
        for bytes in 4..PAYLOAD.len() {
            let masked = redaction().mask_text(&text::start_of(PAYLOAD, bytes));
            assert!(!masked.contains("s3") && masked.ends_with(text::MORE), "{masked}");
        }
    }

    #[test]
    fn log_data_that_was_cut_is_masked_whole() {
        let long = Json::new(&serde_json::json!({"password": "s3cret", "text": "x".repeat(20_000)})).unwrap();
        let mut log = [LogEntry { data: Some(long.cut_for_log()), ..LogEntry::default() }];
        redaction().mask_log(&mut log);
        assert_eq!(log[0].data.as_ref().unwrap().as_str(), MASK);
    }

    #[test]
    fn an_edit_keeps_what_it_left_masked() {
        let (old, masked) = (Json::parse(PAYLOAD).unwrap(), redaction().mask_text(PAYLOAD));
        let restore = |text: String| redaction().restore(&Json::parse(&text).unwrap(), Some(&old));
        assert_eq!(
            restore(masked.replace("\"é\":1", "\"é\":2")).unwrap().as_str(),
            PAYLOAD.replace("\"é\":1", "\"é\":2")
        );
        assert!(restore(masked.replacen(MASK, "7", 1)).unwrap().as_str().starts_with(r#"{"PASSWORD":7,"#));
        let shorter = restore(masked.replacen(&format!("{{\"pin\":{MASK}}},"), "", 1));
        assert_eq!(shorter.unwrap_err().field(), Some("payload.users[0].pin"));
        let copy = redaction().restore(&Json::parse(&masked).unwrap(), None);
        assert_eq!(copy.unwrap_err().field(), Some("payload.PASSWORD"));
    }

    #[test]
    fn no_secret_changes_its_owner() {
        let old = Json::parse(r#"{"accounts":[{"of":"a","token":"A"},{"of":"b","token":"B"}],"pins":[1,2]}"#)
            .unwrap();
        let restore = |paths: &[&str], accounts: &str| {
            let redaction = Redaction::new(&paths.iter().map(|path| path.to_string()).collect::<Vec<_>>());
            let new = Json::parse(&format!(r#"{{"accounts":{accounts}}}"#).replace('M', MASK)).unwrap();
            redaction
                .restore(&new, Some(&old))
                .map(|json| json.to_string())
                .map_err(|error| error.field().unwrap().to_owned())
        };
        let reordered = r#"[{"token":M,"of":"b"},{"of":"c","token":"C"},{"of":"a","token":M}]"#;
        for (accounts, expected) in [
            (reordered, Ok(r#"[{"token":"B","of":"b"},{"of":"c","token":"C"},{"of":"a","token":"A"}]"#)),
            (r#"[{"of":"b","token":M}]"#, Ok(r#"[{"of":"b","token":"B"}]"#)),
            (r#"[{"of":"b","token":M},{"of":"c","token":M}]"#, Err("payload.accounts[1].token")),
            (r#"[{"of":"a","token":M},{"of":"a","token":M}]"#, Err("payload.accounts[0].token")),
            (r#"[{"of":"a","renamed":M}]"#, Err("payload.accounts[0].renamed")),
        ] {
            let expected =
                expected.map(|accounts| format!(r#"{{"accounts":{accounts}}}"#)).map_err(str::to_owned);
            assert_eq!(restore(&["accounts.*.token"], accounts), expected);
        }
        let moved_into_view =
            restore(&["accounts.0.token"], r#"[{"of":"b","token":"B"},{"of":"a","token":M}]"#);
        assert_eq!(moved_into_view, Err("payload.accounts[1].token".to_owned()));
    }
}
