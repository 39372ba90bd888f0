//! Builds ReQL queries, as the JSON text that the server reads: `[type, [arguments], {options}]`.

use std::fmt::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::term_type::TermType;
use crate::location::Address;

#[derive(Debug, Clone)]
pub(super) struct Term(Arc<str>);

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A JSON array would be read as a term, so each one is put inside the term that makes an array.
fn as_datum(value: Value) -> Value {
    match value {
        Value::Array(items) => {
            let items: Value = items.into_iter().map(as_datum).collect();
            vec![(TermType::MakeArray as u8).into(), items].into()
        }
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, as_datum(value))).collect(),
        scalar => scalar,
    }
}

macro_rules! datums {
    ($($from:ty),*) => {$(
        impl From<$from> for Term {
            fn from(datum: $from) -> Self {
                Self(as_datum(datum.into()).to_string().into())
            }
        }
    )*};
}
datums!(&str, String, bool, i32, i64, u64, usize, Value);

impl From<&Term> for Term {
    fn from(term: &Term) -> Self {
        term.clone()
    }
}

/// What an insert does with a row whose key is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Conflict {
    Error,
    Replace,
}

pub(super) fn op(kind: TermType, args: impl IntoIterator<Item = Term>) -> Term {
    op_with(kind as u8, args, &Value::Null)
}

fn op_with(number: u8, args: impl IntoIterator<Item = Term>, options: &Value) -> Term {
    let mut text = format!("[{number},[");
    for (index, Term(arg)) in args.into_iter().enumerate() {
        text.extend([if index == 0 { "" } else { "," }, &arg]);
    }
    // Writing to a string cannot fail.
    let _ = if options.is_null() { write!(text, "]]") } else { write!(text, "],{options}]") };
    Term(text.into())
}

pub(super) fn null() -> Term {
    Value::Null.into()
}

pub(super) fn array(items: impl IntoIterator<Item = Term>) -> Term {
    op(TermType::MakeArray, items)
}

pub(super) fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Term)>) -> Term {
    op(TermType::Object, fields.into_iter().flat_map(|(key, value)| [key.into(), value]))
}

/// Data, sent as JSON text. The server reads that far faster than the same data as terms.
pub(super) fn data(value: &Value) -> Term {
    json_text(&value.to_string())
}

/// Like [`data`], for a value that is text already.
pub(super) fn json_text(text: &str) -> Term {
    op(TermType::Json, [text.into()])
}

pub(super) fn branch(test: Term, then: impl Into<Term>, otherwise: impl Into<Term>) -> Term {
    op(TermType::Branch, [test, then.into(), otherwise.into()])
}

pub(super) fn all(tests: impl IntoIterator<Item = Term>) -> Term {
    op(TermType::And, tests)
}

/// A function of a row before and after a write.
pub(super) fn write_hook(body: impl FnOnce(Term, Term) -> Term) -> Term {
    func_of(|[_context, old, new]| body(old, new))
}

fn func_of<const N: usize>(body: impl FnOnce([Term; N]) -> Term) -> Term {
    // Each variable has a number of its own, so that no function hides another's argument.
    static NEXT_VARIABLE: AtomicU64 = AtomicU64::new(1);
    let ids: [u64; N] = [(); N].map(|()| NEXT_VARIABLE.fetch_add(1, Ordering::Relaxed));
    op(TermType::Func, [Value::from(ids).into(), body(ids.map(|id| op(TermType::Var, [id.into()])))])
}

pub(super) fn func(body: impl FnOnce(Term) -> Term) -> Term {
    func_of(|[argument]| body(argument))
}

/// [`Term::bind`] for several values.
pub(super) fn bind_all<const N: usize>(values: [Term; N], body: impl FnOnce([Term; N]) -> Term) -> Term {
    op(TermType::Funcall, [func_of(body)].into_iter().chain(values))
}

/// Methods that apply one of the protocol's terms to their receiver. Each number is that term's in `ql2.proto`.
macro_rules! operations {
    ($($name:ident($($arg:ident),*) => $number:literal,)*) => {$(
        pub(super) fn $name(&self $(, $arg: impl Into<Term>)*) -> Term {
            op_with($number, [self.clone() $(, $arg.into())*], &Value::Null)
        }
    )*};
}

impl Term {
    operations! {
        add(other) => 24,
        append(item) => 29,
        at(key) => 170,
        coerce_to(kind) => 51,
        contains(item) => 93,
        count() => 43,
        delete() => 54,
        difference(other) => 95,
        epoch_seconds() => 102,
        equals(other) => 17,
        filter(test) => 39,
        get(key) => 16,
        get_write_hook() => 190,
        has(field) => 32,
        index_create(name, function) => 75,
        index_drop(name) => 76,
        index_list() => 77,
        index_status(name) => 139,
        index_wait(name) => 140,
        info() => 79,
        is_empty() => 86,
        json_text() => 172,
        keys() => 94,
        le(other) => 20,
        limit(count) => 71,
        lt(other) => 19,
        map(function) => 38,
        max() => 148,
        merge(other) => 35,
        merge_both(first, second) => 35,
        mul(other) => 26,
        not() => 23,
        or(other) => 66,
        or_default(fallback) => 92,
        order_by(field) => 41,
        parse_json() => 98,
        pluck(fields) => 33,
        round() => 185,
        set_write_hook(function) => 189,
        skip(count) => 70,
        slice(from, to) => 30,
        sub(other) => 25,
        table(name) => 15,
        table_drop(name) => 61,
        table_list() => 62,
        type_of() => 52,
        without(fields) => 34,
    }

    /// Evaluates this once, for use any number of times in `body`.
    pub(super) fn bind(&self, body: impl FnOnce(Term) -> Term) -> Term {
        op(TermType::Funcall, [func(body), self.clone()])
    }

    pub(super) fn is_a(&self, kind: &str) -> Term {
        self.type_of().equals(kind)
    }

    pub(super) fn is_one_of(&self, texts: &[&str]) -> Term {
        op(TermType::Or, texts.iter().map(|text| self.equals(*text)))
    }

    /// Whether this error of an insert says that the row's key is taken.
    pub(super) fn is_duplicate_key(&self) -> Term {
        let start = "Duplicate primary key";
        self.slice(0, start.len()).equals(start)
    }

    /// A field, or null if it is missing. It tests for the field first, since a miss costs the server fifty times as
    /// much.
    pub(super) fn field(&self, key: &str) -> Term {
        branch(self.has(key), self.at(key), null()).or_default(null())
    }

    /// The same, for a field that is nearly always there.
    pub(super) fn usual_field(&self, key: &str) -> Term {
        self.at(key).or_default(null())
    }

    /// A TIME as whole milliseconds, or null for anything else.
    pub(super) fn ms(&self) -> Term {
        self.bind(|time| branch(time.is_a("PTYPE<TIME>"), time.epoch_seconds().mul(1000).round(), null()))
    }

    pub(super) fn table_create(&self, name: &str, address: &Address) -> Term {
        let options = json!({"shards": address.shards, "replicas": address.replicas});
        op_with(TermType::TableCreate as u8, [self.clone(), name.into()], &options)
    }

    /// Creates an index whose function gives an array of keys.
    pub(super) fn multi_index_create(&self, name: &str, function: Term) -> Term {
        op_with(TermType::IndexCreate as u8, [self.clone(), name.into(), function], &json!({"multi": true}))
    }

    /// A table whose reads see only what a majority of its replicas has, and all of that.
    pub(super) fn committed_table(&self, name: &str) -> Term {
        op_with(TermType::Table as u8, [self.clone(), name.into()], &json!({"read_mode": "majority"}))
    }

    pub(super) fn get_all(&self, keys: Term) -> Term {
        op(TermType::GetAll, [self.clone(), op(TermType::Args, [keys])])
    }

    /// The rows with keys strictly between the two, in the index's order.
    pub(super) fn walk(&self, index: &str, after: Term, before: Term) -> Term {
        let bounds = json!({"index": index, "left_bound": "open"});
        let rows = op_with(TermType::Between as u8, [self.clone(), after, before], &bounds);
        op_with(TermType::OrderBy as u8, [rows], &json!({"index": index}))
    }

    pub(super) fn matching(&self, index: &str, key: Term) -> Term {
        op_with(TermType::GetAll as u8, [self.clone(), key], &json!({"index": index}))
    }

    pub(super) fn matching_any(&self, index: &str, keys: Term) -> Term {
        self.matching(index, op(TermType::Args, [keys]))
    }

    /// Atomically replaces each row with what `function` makes of it. The result lists every row.
    pub(super) fn replace(&self, function: impl FnOnce(Term) -> Term) -> Term {
        op_with(TermType::Replace as u8, [self.clone(), func(function)], &json!({"return_changes": "always"}))
    }

    /// Like [`replace`](Self::replace), with a result that only counts the rows.
    pub(super) fn replace_quietly(&self, function: impl FnOnce(Term) -> Term) -> Term {
        op(TermType::Replace, [self.clone(), func(function)])
    }

    pub(super) fn insert(&self, rows: Term, conflict: Conflict) -> Term {
        let conflict = if conflict == Conflict::Replace { "replace" } else { "error" };
        op_with(
            TermType::Insert as u8,
            [self.clone(), rows],
            &json!({"conflict": conflict, "return_changes": "always"}),
        )
    }

    /// A changefeed that says when it is ready.
    pub(super) fn changes(&self, include_initial: bool) -> Term {
        let options = json!({"include_states": true, "include_initial": include_initial});
        op_with(TermType::Changes as u8, [self.clone()], &options)
    }
}
