//! Declares the JSON requests of the HTTP API, which the pages and the command line send too.
//!
//! Requests are not read with serde's derive, because they take values as people type them (`"90s"`, `"HIGH"`, `"2"`),
//! and every error names its field. One `request!` gives a struct, its reader and its JSON Schema, so the OpenAPI
//! description cannot differ from what is read.

use std::time::Duration;

use crate::input::Fields;
use crate::{
    Error, JobId, Json, Priority, QueueName, Repeat, Result, RetryBackoff, StatusFilter, Time, input,
};

/// A JSON object with named fields. `request!` implements it.
pub trait Request: Sized {
    /// A type that has the request's JSON Schema.
    #[cfg(feature = "schema")]
    type Schema: schemars::JsonSchema;

    fn keys() -> Vec<&'static str>;
    /// Reads the request's own fields, and ignores any others.
    fn from_fields(fields: &Fields<'_>) -> Result<Self>;

    /// Reads the request from JSON text, and refuses an unknown field. Blank text counts as an empty object.
    fn read(text: &str) -> Result<Self> {
        Self::from_fields(&Fields::parse(text, &Self::keys())?)
    }
}

/// The type of a request's field. It is required unless it is an `Option`.
pub trait RequestField: Sized {
    /// A type that has the field's JSON Schema.
    type Schema;

    fn read(fields: &Fields<'_>, key: &str) -> Result<Self>;
}

impl<T: RequestField> RequestField for Option<T> {
    type Schema = Option<T::Schema>;

    fn read(fields: &Fields<'_>, key: &str) -> Result<Self> {
        // For JSON itself null is a value. For any other type it is the same as leaving the field out.
        match fields.raw(key) {
            None => Ok(None),
            Some("null") => Ok(T::read(fields, key).ok()),
            Some(_) => T::read(fields, key).map(Some),
        }
    }
}

impl RequestField for Json {
    type Schema = Self;

    fn read(fields: &Fields<'_>, key: &str) -> Result<Self> {
        fields.json(key)?.ok_or_else(|| Error::invalid("is required; use {} for none").within(key))
    }
}

impl RequestField for Duration {
    type Schema = TextOrNumber;

    fn read(fields: &Fields<'_>, key: &str) -> Result<Self> {
        fields.require(key, |text| input::duration_for(key, text, input::duration))
    }
}

impl RequestField for Vec<JobId> {
    type Schema = Self;

    fn read(fields: &Fields<'_>, key: &str) -> Result<Self> {
        fields.list(key, str::parse)?.ok_or_else(|| Error::invalid("is required").within(key))
    }
}

impl RequestField for Vec<String> {
    type Schema = Self;

    fn read(fields: &Fields<'_>, key: &str) -> Result<Self> {
        fields.items(key, |item| match serde_json::from_str(item.get()) {
            Ok(serde_json::Value::String(text)) => Ok(text),
            Ok(serde_json::Value::Number(_)) => Ok(item.get().to_owned()),
            _ => Err(Error::invalid("expected text")),
        })
    }
}

/// The schema of a duration or a priority.
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(extend("type" = ["string", "integer"])))]
pub struct TextOrNumber(pub serde_json::Value);

/// Lets types be fields of requests. Each has the type of its schema, and the function that reads it from text.
macro_rules! request_fields {
    ($($field:ty: $schema:ty = $read:expr;)*) => {$(
        impl $crate::request::RequestField for $field {
            type Schema = $schema;

            fn read(fields: &$crate::input::Fields<'_>, key: &str) -> $crate::Result<Self> {
                fields.require(key, $read)
            }
        }
    )*};
}

request_fields! {
    String: String = |text| Ok(text.to_owned());
    bool: bool = input::flag;
    u32: u32 = input::count;
    Time: Time = input::date;
    JobId: uuid::Uuid = str::parse;
    QueueName: QueueName = str::parse;
    StatusFilter: String = str::parse;
    Priority: TextOrNumber = str::parse;
    RetryBackoff: RetryBackoff = str::parse;
    Repeat: Repeat = str::parse;
}

/// Declares a request's struct. A field is `"key" like EXAMPLE => name: Type`, where only a required one needs the
/// example. After those, `..name: Type` takes in the fields of another request, and `+ name: Type` is a field that is
/// not read.
macro_rules! request {
    ($($(#[$meta:meta])* pub struct $name:ident {
        $($(#[doc = $doc:literal])* $key:literal $(like $example:tt)? => $vis:vis $field:ident: $type:ty,)*
        $(..$part_vis:vis $part:ident: $part_type:ty,)*
        $(+ $other_vis:vis $other:ident: $other_type:ty,)*
    })*) => {$(
        $(#[$meta])*
        pub struct $name {
            $($(#[doc = $doc])* $vis $field: $type,)*
            $($part_vis $part: $part_type,)*
            $($other_vis $other: $other_type,)*
        }

        const _: () = {
            use $crate::request::*;

            #[cfg(feature = "schema")]
            #[derive(schemars::JsonSchema)]
            #[serde(deny_unknown_fields)]
            #[schemars(title = stringify!($name))]
            #[allow(dead_code, reason = "only its schema is used")]
            pub struct Schema {
                $(
                    $(#[doc = $doc])*
                    #[serde(rename = $key)]
                    $(#[schemars(extend("examples" = [$example]))])?
                    $field: <$type as RequestField>::Schema,
                )*
                $(#[serde(flatten)] $part: <$part_type as Request>::Schema,)*
            }

            impl Request for $name {
                #[cfg(feature = "schema")]
                type Schema = Schema;

                fn keys() -> Vec<&'static str> {
                    [&[$($key),*][..] $(, &<$part_type>::keys())*].concat()
                }

                fn from_fields(fields: &$crate::input::Fields<'_>) -> $crate::Result<Self> {
                    Ok(Self {
                        $($field: RequestField::read(fields, $key)?,)*
                        $($part: Request::from_fields(fields)?,)*
                        $($other: Default::default(),)*
                    })
                }
            }
        };
    )*};
}

pub(crate) use request;
pub(crate) use request_fields;
