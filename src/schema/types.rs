//! The types of keys, for `#[serde(with = "…")]`. Each joins a parser to its JSON Schema.

use std::time::Duration;

use schemars::JsonSchema;

use super::names;
use super::values::{self, DAY};

/// Declares a type of key that takes a string, a number or a boolean alike, so that `5`, `"5"` and
/// `"${N}"` all work. `x-control` in its schema chooses its field on the page.
macro_rules! key_type {
    ($name:ident: $value:ty = $parse:expr, $schema:tt) => {
        pub struct $name;

        #[allow(dead_code, reason = "some keys are read by hand, and need only the schema")]
        impl $name {
            pub fn parse(text: &str) -> Result<$value, $crate::schema::Invalid> {
                let parser: fn(&str) -> Result<$value, $crate::schema::Invalid> = $parse;
                parser(text)
            }

            pub fn deserialize<'de, D, T>(from: D) -> Result<T, D::Error>
            where
                D: serde::Deserializer<'de>,
                T: From<$value>,
            {
                $crate::schema::values::deserialize(from, Self::parse).map(T::from)
            }

            /// schemars asks for this, to show defaults. The descriptions give them instead.
            pub fn serialize<S: serde::Serializer, T>(_: &T, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_none()
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
    ($name:ident: seconds in $range:expr) => {
        key_type!($name: std::time::Duration = |text| $crate::schema::values::duration(text, $range),
            { "type": ["number", "string"], "x-control": "seconds" });
    };
    ($name:ident: $value:ty, one of $($word:literal => $choice:expr),+) => {
        key_type!($name: $value = |text| $crate::schema::values::choice(text, &[$(($word, $choice)),+]),
            { "type": "string", "examples": [$($word),+], "x-control": "choice" });
    };
}
pub(crate) use key_type;

key_type!(Name: String = names::name, { "type": ["string", "number"] });
key_type!(Switch: bool = values::switch, { "type": ["boolean", "string"] });
key_type!(Share: f64 = values::share, { "type": ["number", "string"], "x-control": "share" });
key_type!(Number: f64 = values::number, { "type": ["number", "string"] });
key_type!(Delay: seconds in Duration::ZERO..=7 * DAY);

// Text that may hold a secret. Its variables are replaced only when it is used.
#[derive(serde::Deserialize, JsonSchema)]
#[schemars(extend("format" = "template"))]
#[allow(dead_code, reason = "only its schema is used")]
pub struct Text(String);
