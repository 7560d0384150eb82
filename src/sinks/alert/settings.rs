//! Reads `[[alert]]`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;

use super::command::Program;
use super::runner::Runner;
use super::schedule::{Schedule, Window};
use super::service::{Endpoint, Service};
use super::template::Template;
use crate::model::record::EventState;
use crate::model::secret::Secret;
use crate::schema::names::{self, UniqueNames};
use crate::schema::types::{Delay, Name, Text, key_type};
use crate::schema::{Invalid, Node, limits, values};
use crate::sinks::consumer::Consumer;
use crate::sinks::filter::{self, Filter, Words, words};
use crate::sinks::http::{DEFAULT_TIMEOUT, Timeout};
use crate::sinks::sink::{Client, Sink, Site};

const COOLDOWN: Duration = Duration::from_secs(60);
const OFFLINE_AFTER: Duration = Duration::from_secs(600);
const DESTINATIONS: [&str; 5] = ["ntfy", "telegram", "slack", "discord", "command"];
/// The keys that only some destinations take.
const OWN_KEYS: [(&str, &[&str]); 4] = [
    ("token", &["ntfy"]),
    ("token_file", &["ntfy"]),
    ("chat_id", &["telegram"]),
    ("ca_file", &["ntfy", "telegram", "slack", "discord"]),
];

// Text passes the schema, to be refused with a word on why.
key_type!(Arguments: String = names::name, {
    "type": ["array", "string"],
    "items": { "type": "string", "format": "template" },
    "maxItems": limits::LIST_ITEMS,
});

#[derive(JsonSchema)]
#[schemars(extend("maxItems" = limits::ALERTS))]
#[allow(dead_code, reason = "only its schema is used")]
pub struct Keys(Vec<Table>);

#[derive(JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
struct Table {
    /// Keeps its cooldowns and waiting messages. By default, the kind of destination.
    name: Option<Name>,
    /// A topic's URL.
    ntfy: Option<Text>,
    /// `https://api.telegram.org/bot${TOKEN}`, with `chat_id` beside it or in the query.
    telegram: Option<Text>,
    /// An incoming webhook's URL.
    slack: Option<Text>,
    /// A webhook's URL.
    discord: Option<Text>,
    /// A program and its arguments. No shell reads them.
    command: Option<Arguments>,
    /// An access token for ntfy.
    token: Option<Text>,
    /// A file whose first line is that token.
    token_file: Option<Text>,
    /// The Telegram chat.
    chat_id: Option<Name>,
    #[serde(flatten)]
    filter: filter::Keys,
    /// Such as "22:00-06:00", "Mon-Fri 08:00-17:00" or "sunset-sunrise", or a list of them.
    during: Option<Words>,
    /// The least time between two messages of one camera and rule. A minute, but none for a command.
    cooldown: Option<Delay>,
    /// "start", which is the default, "end", or both.
    on: Option<Words>,
    /// A Jinja template, such as "{{ label }} at {{ camera }}".
    message: Option<Text>,
    /// How long a camera is offline before that is told. 10 minutes by default.
    offline_after: Option<Delay>,
    /// For one request or run. 10 seconds by default.
    timeout: Option<Timeout>,
    /// Certificates to trust in place of the system's.
    ca_file: Option<Text>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Destination {
    Service(Endpoint),
    Command(Program),
}

#[derive(Clone, Debug, PartialEq)]
pub struct AlertSettings {
    pub name: String,
    pub(super) destination: Destination,
    pub(super) filter: Filter,
    pub(super) schedule: Schedule,
    pub(super) cooldown: Duration,
    pub(super) on_start: bool,
    pub(super) on_end: bool,
    pub(super) template: Option<Template>,
    pub(super) offline_after: Duration,
    pub(super) timeout: Duration,
    pub(super) ca_file: Option<PathBuf>,
    /// The page's public address, ending in a slash.
    pub(super) page: Option<String>,
}

impl AlertSettings {
    pub(super) fn is_command(&self) -> bool {
        matches!(self.destination, Destination::Command(_))
    }

    fn from_table(table: &Node, site: &Site) -> Result<Self, Invalid> {
        let destination = destination(table)?;
        let time = |key, default, parse: fn(&str) -> Result<Duration, Invalid>| {
            table.get(key).map_or(Ok(default), |field| field.parse(parse))
        };
        let cooldown =
            if matches!(destination, Destination::Command(_)) { Duration::ZERO } else { COOLDOWN };
        let states = [EventState::Start, EventState::End].map(|state| (state.as_str(), state));
        let on = words(table, "on")?.into_iter();
        let on = on.map(|item| item.parse(|text| values::choice(text, &states)));
        let on = on.collect::<Result<Vec<_>, _>>()?;
        let windows = words(table, "during")?.into_iter();
        let windows = windows.map(|item| item.parse(|text| Window::parse(text, site.position)));
        let template =
            |field: Node| Template::parse(field.string()?).map_err(|cause| field.error(cause));
        Ok(Self {
            name: table.get("name").map_or(Ok(String::new()), |it| it.parse(names::name))?,
            destination,
            filter: Filter::read(table, site.cameras)?,
            schedule: Schedule(windows.collect::<Result<_, _>>()?),
            cooldown: time("cooldown", cooldown, Delay::parse)?,
            on_start: on.is_empty() || on.contains(&EventState::Start),
            on_end: on.contains(&EventState::End),
            template: table.get("message").map(template).transpose()?,
            offline_after: time("offline_after", OFFLINE_AFTER, Delay::parse)?,
            timeout: time("timeout", DEFAULT_TIMEOUT, Timeout::parse)?,
            ca_file: table.existing_file("ca_file", limits::CA_FILE_BYTES)?,
            page: site.page.clone(),
        })
    }
}

fn destination(table: &Node) -> Result<Destination, Invalid> {
    let given = Vec::from_iter(DESTINATIONS.iter().filter_map(|key| table.get(key)));
    let field = match &given[..] {
        [only] => only,
        [] => {
            return Err(
                table.table_error(format!("an alert needs one of: {}", DESTINATIONS.join(", ")))
            );
        }
        [first, second, ..] => {
            let cause = format!("this alert has `{}`; give each its own [[alert]]", first.key());
            return Err(second.error(cause));
        }
    };
    for (key, owners) in OWN_KEYS.iter().filter(|(_, owners)| !owners.contains(&field.key())) {
        if let Some(misplaced) = table.get(key) {
            return Err(misplaced.error(format!("this is only for {}", owners.join(", "))));
        }
    }
    Ok(match Service::ALL.into_iter().find(|service| service.key() == field.key()) {
        Some(service) => Destination::Service(Endpoint::read(service, table)?),
        None => Destination::Command(Program::read(field)?),
    })
}

impl Sink for AlertSettings {
    type Keys = Keys;

    fn read(tables: &[Node], site: &Site) -> Result<Vec<Self>, Invalid> {
        let alerts = tables.iter().map(|table| Self::from_table(table, site));
        let (mut alerts, mut taken) =
            (alerts.collect::<Result<Vec<_>, _>>()?, UniqueNames::default());
        for (table, alert) in tables.iter().zip(&alerts) {
            if !alert.name.is_empty() && !taken.take(&alert.name) {
                return Err(table.at("name").error("another alert has this name"));
            }
        }
        for alert in alerts.iter_mut().filter(|alert| alert.name.is_empty()) {
            alert.name = taken.unique(match &alert.destination {
                Destination::Service(endpoint) => endpoint.service.key(),
                Destination::Command(_) => "command",
            });
        }
        Ok(alerts)
    }

    fn name(&self) -> String {
        format!("alert:{}", self.name)
    }

    fn describe(&self) -> String {
        match &self.destination {
            Destination::Service(it) => format!("alert {} to {}", self.name, it.describe()),
            Destination::Command(it) => format!("alert {} running {}", self.name, it.describe()),
        }
    }

    fn secrets(&self) -> Vec<Secret> {
        match &self.destination {
            Destination::Service(endpoint) => endpoint.secrets.clone(),
            Destination::Command(program) => program.secrets.clone(),
        }
    }

    fn ca_file(&self) -> Option<&Path> {
        self.ca_file.as_deref()
    }

    fn client(&self, consumer: Arc<Consumer>) -> Client {
        // It is made on its thread, once its predecessor has left its memory behind.
        let (settings, mut runner) = (self.clone(), None);
        Box::new(move || {
            runner.get_or_insert_with(|| Runner::new(settings.clone(), consumer.clone())).run()
        })
    }

    /// A relay is switched off by the command that switched it on.
    fn footprint(&self) -> Vec<Option<&str>> {
        match &self.destination {
            Destination::Service(_) => Vec::new(),
            Destination::Command(program) => program.words().map(Some).collect(),
        }
    }

    fn wants_pictures(&self) -> bool {
        !matches!(&self.destination, Destination::Service(it) if it.service == Service::Slack)
    }
}
