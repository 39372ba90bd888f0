//! Builds ReQL. The driver's own builders take few nested terms, and lack some that are needed here.

use ql2::term::TermType;
use reql::cmd::{
    self, Conflict, ReadMode, ReturnChanges, between, changes, insert, replace, table, table_create,
};
use reql::{Command, Func, r};
use serde_json::Value;

use crate::store::location::Address;

#[derive(Debug, Clone)]
pub(super) struct Term(pub(super) Command);

macro_rules! datums {
    ($($from:ty),*) => {$(
        impl From<$from> for Term {
            fn from(datum: $from) -> Self {
                Self(Command::from_json(datum))
            }
        }
    )*};
}
datums!(&str, String, bool, i32, i64, usize, Value);

impl From<&Term> for Term {
    fn from(term: &Term) -> Self {
        term.clone()
    }
}

pub(super) fn op(kind: TermType, args: impl IntoIterator<Item = Term>) -> Term {
    Term(args.into_iter().fold(Command::new(kind), |command, arg| command.with_arg(arg.0)))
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
    op(TermType::Json, [value.to_string().into()])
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
    let ids = [(); N].map(|()| reql::var_counter());
    op(TermType::Func, [Value::from(ids).into(), body(ids.map(|id| Term(Command::var(id))))])
}

pub(super) fn func(body: impl FnOnce(Term) -> Term) -> Term {
    func_of(|[argument]| body(argument))
}

/// [`Term::bind`] for several values.
pub(super) fn bind_all<const N: usize>(values: [Term; N], body: impl FnOnce([Term; N]) -> Term) -> Term {
    op(TermType::Funcall, [func_of(body)].into_iter().chain(values))
}

macro_rules! operations {
    ($($name:ident($($arg:ident),*) => $kind:ident,)*) => {$(
        pub(super) fn $name(&self $(, $arg: impl Into<Term>)*) -> Term {
            op(TermType::$kind, [self.clone() $(, $arg.into())*])
        }
    )*};
}

impl Term {
    operations! {
        add(other) => Add,
        at(key) => Bracket,
        coerce_to(kind) => CoerceTo,
        count() => Count,
        delete() => Delete,
        epoch_seconds() => ToEpochTime,
        equals(other) => Eq,
        filter(test) => Filter,
        get(key) => Get,
        get_write_hook() => GetWriteHook,
        has(field) => HasFields,

        index_create(name, function) => IndexCreate,
        index_list() => IndexList,
        index_status() => IndexStatus,
        index_wait() => IndexWait,
        info() => Info,
        is_empty() => IsEmpty,
        json_text() => ToJsonString,
        le(other) => Le,
        limit(count) => Limit,
        lt(other) => Lt,
        map(function) => Map,
        max() => Max,
        merge(other) => Merge,
        mul(other) => Mul,
        not() => Not,
        or(other) => Or,
        or_default(fallback) => Default,
        order_by(field) => OrderBy,
        pluck(fields) => Pluck,
        round() => Round,
        set_write_hook(function) => SetWriteHook,
        skip(count) => Skip,
        slice(from, to) => Slice,
        sub(other) => Sub,
        table(name) => Table,
        table_drop(name) => TableDrop,
        table_list() => TableList,
        type_of() => TypeOf,
        without(fields) => Without,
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

    /// A field, or null if it is missing. It asks first, since a miss costs the server fifty times as much.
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
        let options = table_create::Options::new()
            .shards(address.shards)
            .replicas(table_create::Replicas::Int(address.replicas));
        Term(self.0.clone().table_create(r.args((name, options))))
    }

    /// A table whose reads see only what a majority of its replicas has, and all of that.
    pub(super) fn committed_table(&self, name: &str) -> Term {
        Term(self.0.clone().table(r.args((name, table::Options::new().read_mode(ReadMode::Majority)))))
    }

    pub(super) fn get_all(&self, keys: Term) -> Term {
        op(TermType::GetAll, [self.clone(), op(TermType::Args, [keys])])
    }

    /// The rows with keys strictly between the two, in the index's order.
    pub(super) fn walk(&self, index: &str, after: Term, before: Term) -> Term {
        let bounds = between::Options::new().index(index).left_bound(between::Status::Open);
        let rows = self.0.clone().between(WithOptions(op(TermType::Between, [after, before]), bounds));
        Term(rows.between(WithOptions(op(TermType::OrderBy, []), between::Options::new().index(index))))
    }

    pub(super) fn matching(&self, index: &str, key: Term) -> Term {
        let options = between::Options::new().index(index);
        Term(self.0.clone().between(WithOptions(op(TermType::GetAll, [key]), options)))
    }

    /// Atomically replaces each row with what `function` makes of it. The result lists every row.
    pub(super) fn replace(&self, function: impl FnOnce(Term) -> Term) -> Term {
        let id = reql::var_counter();
        let function = Func::new(vec![id], function(Term(Command::var(id))).0);
        let options = replace::Options::new().return_changes(ReturnChanges::Always);
        Term(self.0.clone().replace(r.args((function, options))))
    }

    pub(super) fn insert(&self, rows: Term, conflict: Conflict) -> Term {
        let options = insert::Options::new().conflict(conflict).return_changes(ReturnChanges::Always);
        Term(self.0.clone().insert(r.args((rows.0, options))))
    }

    /// A changefeed that says when it is ready.
    pub(super) fn changes(&self, include_initial: bool) -> Term {
        Term(
            self.0
                .clone()
                .changes(changes::Options::new().include_states(true).include_initial(include_initial)),
        )
    }
}

/// Gives any term an `index` option by way of the `between` builder. The driver's `order_by` sends the index
/// as an argument, which the server refuses, and no option can hold `r.desc`: hence the negated keys in indexes.
struct WithOptions<'a>(Term, between::Options<'a>);

impl<'a> between::Arg<'a> for WithOptions<'a> {
    fn arg(self) -> cmd::Arg<between::Options<'a>> {
        cmd::Arg { arg: self.0.0, opts: Some(self.1) }
    }
}
