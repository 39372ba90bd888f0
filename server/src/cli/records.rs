//! Splits JSON Lines, or a JSON array, into its records, without holding more than one.
//! A JSON parser could not go on past a bad record, nor say on which line a good one starts.

use std::io::{self, BufRead};

/// A payload, a result and a log, with room for indentation.
const LARGEST_RECORD: usize = 48 * 1024 * 1024;

pub struct Record {
    pub line: u64,
    pub text: Result<String, &'static str>,
}

pub struct Records<R> {
    reader: R,
    line: u64,
    is_in_array: bool,
}

/// How far into a record the reader is.
#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    /// Whether `byte` ends the record. Text that is no object ends with its line, as does a broken string.
    fn ends_with(&mut self, byte: u8) -> bool {
        let was_escaped = std::mem::take(&mut self.is_escaped);
        match byte {
            b'\n' => return self.in_string || self.depth == 0,
            _ if was_escaped => {}
            b'\\' => self.is_escaped = self.in_string,
            b'"' => self.in_string = !self.in_string,
            b'{' if !self.in_string => self.depth += 1,
            b'}' if !self.in_string && self.depth > 0 => {
                self.depth -= 1;
                return self.depth == 0;
            }
            _ => {}
        }
        false
    }
}

impl<R: BufRead> Records<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, line: 1, is_in_array: false }
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.reader.fill_buf()?.first().copied())
    }

    fn pass(&mut self, byte: u8) {
        self.reader.consume(1);
        self.line += u64::from(byte == b'\n');
    }

    pub fn next(&mut self) -> io::Result<Option<Record>> {
        // With the three bytes of a byte-order mark.
        while let Some(byte) = self.peek()?.filter(|byte| b" \t\r\n,[]\xEF\xBB\xBF".contains(byte)) {
            self.pass(byte);
            self.is_in_array = byte == b'[' || self.is_in_array && byte != b']';
        }
        let (line, mut nesting, mut bytes) = (self.line, Nesting::default(), Vec::<u8>::new());
        let mut starts_line = false;
        // A brace in the first column starts the next record, so one that was cut short takes no other with it.
        while let Some(byte) = self.peek()?.filter(|byte| !(starts_line && *byte == b'{')) {
            self.pass(byte);
            starts_line = byte == b'\n';
            if bytes.len() <= LARGEST_RECORD {
                bytes.push(byte);
            }
            if nesting.ends_with(byte) {
                break;
            }
        }
        let text = match bytes.len() {
            0 if std::mem::take(&mut self.is_in_array) => {
                Err("the file ends before its array does, so it was cut short")
            }
            0 => return Ok(None),
            1..=LARGEST_RECORD => String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text"),
            _ => Err("the record is larger than the limit of 48 MiB"),
        };
        Ok(Some(Record { line, text }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<(u64, String)> {
        let mut records = Records::new(text.as_bytes());
        std::iter::from_fn(|| records.next().unwrap())
            .map(|record| (record.line, record.text.unwrap().split_whitespace().collect()))
            .collect()
    }

    #[test]
    fn lines_and_arrays_give_the_same_records() {
        let (first, second) = (r#"{"a":"}\"{\\"}"#, r#"{"b":[{}]}"#);
        for (text, lines) in [
            (format!("{first}\n{second}"), [1, 2]),
            (format!("\u{feff}\r\n{first}\r\n\r\n {second}\r\n"), [2, 4]),
            (format!("[{first},{second}]"), [1, 1]),
            (format!("[\n  {first},\n  {{\n    \"b\": [\n      {{}}\n    ]\n  }}\n]\n"), [2, 3]),
        ] {
            assert_eq!(split(&text), [(lines[0], first.to_owned()), (lines[1], second.to_owned())], "{text}");
        }
    }

    #[test]
    fn an_array_without_its_end_is_a_fault() {
        let mut records = Records::new(&b"[{},\n"[..]);
        let faults: Vec<_> =
            std::iter::from_fn(|| records.next().unwrap()).map(|record| record.text.is_err()).collect();
        assert_eq!(faults, [false, true]);
    }

    #[test]
    fn a_broken_record_spoils_no_other() {
        let records = split("{\"a\":{\n{\"b\":\"cut\nwords\n{\"c\":1}\n");
        assert_eq!(records.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [1, 2, 3, 4]);
        assert_eq!(records[3].1, "{\"c\":1}");
    }
}
