//! JSON kept as text, so that no number is rounded on its way through.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Error, ErrorKind, Result, limits, text};

/// A payload, result or log datum: compact JSON with its numbers exactly as written. Cheap to clone.
#[derive(Clone)]
pub struct Json {
    text: Arc<RawValue>,
    /// The value in a store's own notation, if it has types that JSON lacks, such as RethinkDB's times.
    native: Option<Arc<str>>,
}

impl Json {
    /// Serializes `value`, and checks it against the [`limits`].
    pub fn new<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        compacted(serde_json::value::to_raw_value(value).map_err(Error::invalid)?)
    }

    /// Reads JSON text, and checks it against the [`limits`]. A syntax error names its line and column.
    pub fn parse(text: &str) -> Result<Self> {
        compacted(serde_json::from_str(without_bom(text)).map_err(|error| malformed(&error))?)
    }

    /// The compact text.
    pub fn as_str(&self) -> &str {
        self.text.get()
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    /// Deserializes into `T`.
    pub fn to<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.as_str()).map_err(Error::invalid)
    }

    /// The value as indented text, in pieces for highlighting.
    pub fn pretty_tokens(&self) -> Vec<(Token, &str)> {
        const INDENT: &str = concat!(
            "\n                                                                ",
            "                                                                "
        );
        let line = |depth: usize| (Token::Punctuation, &INDENT[..(1 + 2 * depth).min(INDENT.len())]);
        let mut pieces = Vec::new();
        let mut depth: usize = 0;
        let mut lexemes = lexemes(self.as_str()).peekable();
        while let Some(lexeme) = lexemes.next() {
            let mark = (Token::Punctuation, lexeme);
            match lexeme {
                "{" | "[" => match lexemes.next_if(|next| matches!(*next, "}" | "]")) {
                    Some(close) => pieces.extend([mark, (Token::Punctuation, close)]),
                    None => {
                        depth += 1;
                        pieces.extend([mark, line(depth)]);
                    }
                },
                "}" | "]" => {
                    depth = depth.saturating_sub(1);
                    pieces.extend([line(depth), mark]);
                }
                "," => pieces.extend([mark, line(depth)]),
                ":" => pieces.push((Token::Punctuation, ": ")),
                "true" | "false" | "null" => pieces.push((Token::Literal, lexeme)),
                _ if !lexeme.starts_with('"') => pieces.push((Token::Number, lexeme)),
                _ if lexemes.peek() == Some(&":") => pieces.push((Token::Key, lexeme)),
                _ => pieces.push((Token::String, lexeme)),
            }
        }
        pieces
    }

    /// The value as indented text.
    pub fn pretty(&self) -> String {
        self.pretty_tokens().into_iter().map(|(_, text)| text).collect()
    }

    /// This value if it fits in a log entry, or else a string of its start.
    pub(crate) fn cut_for_log(self) -> Self {
        if self.as_str().len() <= limits::LOG_MESSAGE_BYTES {
            return self;
        }
        from_value(&text::cut(self.as_str(), limits::LOG_MESSAGE_BYTES).into())
    }
}

/// What a piece of [`Json::pretty_tokens`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Token {
    /// Brackets, separators and white space.
    Punctuation,
    /// An object's key.
    Key,
    /// A string value.
    String,
    /// A number.
    Number,
    /// `true`, `false` or `null`.
    Literal,
}

/// Takes compact JSON that a store holds, whatever its size.
pub fn stored(text: String) -> Result<Json> {
    let text = RawValue::from_string(text).map_err(|error| malformed(&error))?;
    Ok(Json { text: text.into(), native: None })
}

pub fn from_value(value: &serde_json::Value) -> Json {
    stored(value.to_string()).unwrap_or_default()
}

/// Attaches the value in a store's own notation, so that it can be written back unchanged.
pub fn with_native(json: Json, native: Option<Arc<str>>) -> Json {
    Json { native, ..json }
}

pub fn native(json: &Json) -> Option<&str> {
    json.native.as_deref()
}

pub(crate) fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

pub(crate) fn malformed(error: &serde_json::Error) -> Error {
    Error::new(ErrorKind::Malformed, format!("not valid JSON: {error}"))
}

/// Most JSON is compact already, and then need not be parsed again.
fn compacted(valid: Box<RawValue>) -> Result<Json> {
    let text: String = compact(valid.get())?;
    if text == valid.get() { Ok(Json { text: valid.into(), native: None }) } else { stored(text) }
}

fn compact(valid: &str) -> Result<String> {
    let mut text = String::with_capacity(valid.len().min(limits::JSON_BYTES));
    let (mut depth, has_escapes): (usize, bool) = (0, valid.contains('\\'));
    for lexeme in lexemes(valid) {
        match lexeme {
            "{" | "[" => depth += 1,
            "}" | "]" => depth -= 1,
            _ => {}
        }
        if depth > limits::JSON_DEPTH {
            return Err(Error::invalid(format!("nested deeper than the limit of {}", limits::JSON_DEPTH)));
        }
        if has_escapes && lexeme.contains("\\u") {
            // Encoding the string again shortens needless escapes, and decoding it finds unpaired surrogates.
            let string: String = serde_json::from_str(lexeme)
                .map_err(|_| Error::invalid("a string has a \\u escape that is half of a character"))?;
            text.push_str(&serde_json::Value::String(string).to_string());
        } else {
            text.push_str(lexeme);
        }
        if text.len() > limits::JSON_BYTES {
            return Err(Error::new(ErrorKind::TooLarge, "larger than the limit of 8 MiB as compact JSON"));
        }
    }
    Ok(text)
}

/// Splits valid JSON into strings, other scalars and single marks, leaving out white space.
pub(crate) fn lexemes(valid: &str) -> impl Iterator<Item = &str> {
    let mut rest = valid;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let bytes = rest.as_bytes();
        let length = match bytes.first()? {
            b'{' | b'}' | b'[' | b']' | b',' | b':' => 1,
            b'"' => {
                let mut at = 1;
                loop {
                    at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
                    if bytes[at] == b'"' {
                        break at + 1;
                    }
                    at += 2;
                }
            }
            _ => bytes
                .iter()
                .position(|byte| matches!(byte, b',' | b'}' | b']') || byte.is_ascii_whitespace())
                .unwrap_or(bytes.len()),
        };
        let (lexeme, after) = rest.split_at(length);
        rest = after;
        Some(lexeme)
    })
}

/// `null`.
impl Default for Json {
    fn default() -> Self {
        Self { text: RawValue::NULL.to_owned().into(), native: None }
    }
}

/// Compares the text, so the order of keys counts.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { text: Box::<RawValue>::deserialize(deserializer)?.into(), native: None })
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Json {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"description": "Any JSON value, of up to 8 MiB and nested up to 64 deep."})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_compacted_and_numbers_stay_as_written() {
        let json = Json::parse(
            "\u{feff}{ \"a b\" : [ 123456789012345678901234567890, 1.10 ],\r\n \"z\": \"\\u00e9 \\\" }\" }\r\n",
        );
        assert_eq!(json.unwrap().as_str(), r#"{"a b":[123456789012345678901234567890,1.10],"z":"é \" }"}"#);
    }

    #[test]
    fn pretty_text_matches_serde() {
        let value = serde_json::json!({"a": [1, {"b": null}, [], {}], "c": "x\\\",:", "d": -1.5});
        assert_eq!(Json::new(&value).unwrap().pretty(), serde_json::to_string_pretty(&value).unwrap());
    }

    #[test]
    fn limits_are_exact() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Json::parse(&nested(64)).is_ok());
        assert!(Json::parse(&nested(65)).unwrap_err().to_string().contains("64"));
        assert!(Json::parse(&nested(100_000)).is_err());
        assert!(Json::new(&"x".repeat(limits::JSON_BYTES - 2)).is_ok());
        assert_eq!(Json::new(&"x".repeat(limits::JSON_BYTES - 1)).unwrap_err().kind(), ErrorKind::TooLarge);
    }

    #[test]
    fn broken_text_names_its_line() {
        assert!(Json::parse("{\n\"a\": 1,\n}").unwrap_err().to_string().contains("line 3"));
        assert!(Json::parse(r#""\ud800""#).unwrap_err().to_string().contains("half of a character"));
    }
}
