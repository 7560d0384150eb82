//! Reads keys into settings. One serde schema serves the config, the API and the page's forms.
//!
//! A tree of values is first [checked](Node::check) against the JSON Schema of its settings. Then
//! serde [reads](Node::read) the plain keys, and the settings' own code reads those that depend on
//! each other. Every error carries the path of its key.

#[cfg(feature = "node")]
pub mod address;
pub mod limits;
pub mod names;
mod node;
pub mod template;
pub mod types;
pub mod values;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

#[cfg(feature = "node")]
pub use self::node::first_line;
pub use self::node::{Context, Node, read_limited};
pub use self::values::{Invalid, Segment};

/// The JSON Schema of `T`. A table takes no keys but its own, and TOML has no null.
pub fn of<T: JsonSchema>() -> Value {
    let tidy = RecursiveTransform(|schema: &mut Schema| {
        let Some(schema) = schema.as_object_mut() else { return };
        schema.retain(|_, value| !value.is_null());
        if let Some(Value::Array(types)) = schema.get_mut("type") {
            types.retain(|name| name != "null");
        }
        if schema.contains_key("properties") {
            schema.insert("additionalProperties".into(), false.into());
        }
    });
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    settings.with_transform(tidy).into_generator().into_root_schema_for::<T>().to_value()
}
