//! Where records go besides the journal. A sink is one file or folder, and a line in the list here.

pub mod alert;
pub mod consumer;
mod filter;
pub mod http;
pub mod lines;
pub mod mqtt;
pub mod sink;
pub mod webhook;

use std::ops::Deref;

use self::sink::{Sink, Site};
use crate::schema::{Invalid, Node};

macro_rules! sinks {
    ($($key:ident: $variant:ident($settings:ty),)*) => {
        #[derive(Clone, Debug, PartialEq)]
        #[allow(clippy::large_enum_variant, reason = "a config has few sinks")]
        pub enum SinkSettings {
            $($variant($settings),)*
        }

        impl Deref for SinkSettings {
            type Target = dyn Sink;

            fn deref(&self) -> &Self::Target {
                match self { $(Self::$variant(settings) => settings,)* }
            }
        }

        pub const KEYS: &[&str] = &[$(stringify!($key)),*];

        #[derive(schemars::JsonSchema)]
        #[allow(dead_code, reason = "only its schema is used")]
        pub struct Keys {
            $($key: Option<<$settings as Sink>::Keys>,)*
        }

        pub fn read(root: &Node, site: &Site) -> Result<Vec<SinkSettings>, Invalid> {
            let mut sinks = Vec::new();
            $(let tables = root.at(stringify!($key)).items();
            sinks.extend(<$settings>::read(&tables, site)?.into_iter().map(SinkSettings::$variant));)*
            Ok(sinks)
        }
    };
}

sinks! {
    mqtt: Mqtt(mqtt::settings::MqttSettings),
    webhook: Webhook(webhook::WebhookSettings),
    alert: Alert(alert::AlertSettings),
}
