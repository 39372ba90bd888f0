//! Reduces an error message to its cause, by removing what differs from job to job, so that failures can be grouped.

use std::net::{IpAddr, SocketAddr};

use crate::text;

const VARIABLE: &str = "#";
const ADDRESS: &str = "<address>";
/// The longest cause. It is well short of the stored preview of an error, because ids of different lengths make that
/// preview end at different words, which would split a group.
const LONGEST_BYTES: usize = 140;

/// The error's first line, with its ids, numbers and addresses taken out.
pub fn cause(error: &str) -> String {
    let line = error.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    let is_break = |c: char| c.is_whitespace() || "\"'`“”‘’(){}<>,;=".contains(c);
    let (mut cause, mut previous) = (String::new(), "");
    for piece in line.split_inclusive(is_break) {
        let word = piece.trim_end_matches(is_break).trim_end_matches(['.', ':', '!', '?']);
        if is_status_code(word, previous) {
            cause.push_str(word);
        } else if is_address(word) {
            cause.push_str(ADDRESS);
        } else {
            push_parts(&mut cause, word);
        }
        let rest = &piece[word.len()..];
        // One space stands for any run of white space.
        cause.push_str(rest.trim_end());
        if rest.ends_with(char::is_whitespace) && !cause.ends_with(' ') {
            cause.push(' ');
        }
        previous = if word.is_empty() { previous } else { word };
    }
    // Numbers joined by punctuation, as in 1,234.50 or 10:15:00, count as one.
    for joined in ["#,#", "#.#", "#:#", "#/#"] {
        while cause.contains(joined) {
            cause = cause.replace(joined, VARIABLE);
        }
    }
    text::start_of(cause.trim_end(), LONGEST_BYTES)
}

/// Whether `word` is a status or exit code. These stay in the cause, because a 404 and a 503 need different fixes.
fn is_status_code(word: &str, previous: &str) -> bool {
    let follows = |labels: &[&str]| labels.iter().any(|label| label.eq_ignore_ascii_case(previous));
    match word.parse::<u16>() {
        Ok(..600) if follows(&["status", "code", "exit", "signal", "http", "answered"]) => true,
        Ok(400..600) => follows(&["", "error"]),
        _ => false,
    }
}

fn is_address(word: &str) -> bool {
    let is_host_and_port = word.split_once(':').is_some_and(|(host, port)| {
        host.starts_with(char::is_alphabetic)
            && !host.contains('/')
            && (host.contains('.') || host == "localhost")
            && port.parse::<u16>().is_ok()
    });
    word.contains("://")
        || word.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'))
        || word.parse::<IpAddr>().is_ok()
        || word.parse::<SocketAddr>().is_ok()
        || is_host_and_port
}

fn push_parts(cause: &mut String, word: &str) {
    let is_joint = |c: char| !c.is_alphanumeric() && !"-_+#".contains(c);
    for piece in word.split_inclusive(is_joint) {
        let part = piece.trim_end_matches(is_joint);
        cause.push_str(if varies(part) { VARIABLE } else { part });
        cause.push_str(&piece[part.len()..]);
    }
}

fn varies(part: &str) -> bool {
    let has = |text: &str, test: fn(&u8) -> bool| text.as_bytes().iter().any(test);
    // Names such as S3 and EC2 have a digit, but do not vary.
    let is_name = matches!(part.as_bytes(), [letters @ .., b'0'..=b'9']
        if !letters.is_empty() && letters.iter().all(u8::is_ascii_uppercase));
    // Ids such as cus_NffrFeUfNVHib vary, even if they happen to have no digit.
    let is_token = part.rsplit_once('_').is_some_and(|(_, token)| {
        token.len() >= 12 && has(token, u8::is_ascii_uppercase) && has(token, u8::is_ascii_lowercase)
    });
    (has(part, u8::is_ascii_digit) && !is_name) || is_token
}

#[cfg(test)]
mod tests {
    use super::cause;
    use crate::text;

    #[test]
    fn what_differs_from_job_to_job_is_taken_out() {
        for (error, expected) in [
            ("connect ECONNREFUSED 10.0.3.17:5432", "connect ECONNREFUSED <address>"),
            ("connect ECONNREFUSED [::1]:5432", "connect ECONNREFUSED <address>"),
            ("No route to db-2.internal:5432.", "No route to <address>."),
            ("553 <ana@example.com> is unknown", "553 <<address>> is unknown"),
            ("GET https://api.example.com/v1/7?x failed: HTTP 503", "GET <address> failed: HTTP 503"),
            ("Order 3f2b1c9e-8d7a-4b6c-9e5f-1a2b3c4d5e6f not found", "Order # not found"),
            ("sh ended with exit status: 137", "sh ended with exit status: 137"),
            ("row 7 (sh ended with signal: 9 (SIGKILL))", "row # (sh ended with signal: 9 (SIGKILL))"),
            (
                "The webhook answered 404 Not Found: no order 7",
                "The webhook answered 404 Not Found: no order #",
            ),
            ("Order #7 not found", "Order # not found"),
            ("Order 450 not found", "Order # not found"),
            ("Declined $1,234.50 for cus_NffrFeUfNVHib", "Declined $# for #"),
            ("Timed out after 30000ms at 2030-01-31T09:00:00.123Z", "Timed out after # at #"),
            ("S3 has no key /users/12/a.png", "S3 has no key /users/#/a.png"),
            ("\r\n  KeyError:   'näme'\n  at line 3", "KeyError: 'näme'"),
        ] {
            assert_eq!(cause(error), expected);
        }
    }

    #[test]
    fn long_errors_agree_wherever_they_were_cut() {
        let stored = |id: &str| text::preview(&format!("Order {id} {}", "was refused ".repeat(40)));
        assert_eq!(cause(&stored("7")), cause(&stored("3f2b1c9e-8d7a-4b6c-9e5f-1a2b3c4d5e6f")));
    }
}
