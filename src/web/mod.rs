//! The page and its API. The rules thread feeds them, and never waits for a client.

mod api;
mod assets;
mod certificate;
mod connections;
mod documents;
mod draft_preview;
mod edit;
mod guard;
mod live;
mod preview;
mod problem;
mod server;
mod setup;
mod sign_in;
mod throttle;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::api::Api;
use self::guard::Guard;
use self::live::Live;
use self::server::{Routes, Server};
use self::setup::Validator;
use crate::analyzer::outcome::Observation;
use crate::config::settings::Settings;
use crate::model::command::NodeHandle;
use crate::model::error::Error;
use crate::model::outputs::HttpSettings;
use crate::model::record::Record;
use crate::status::Monitor;

/// For the old server to give up its port, when the new one needs that.
const HANDOVER: Duration = Duration::from_millis(500);

pub struct Web {
    live: Arc<Live>,
    commands: NodeHandle,
    monitor: Monitor,
    validate: Validator,
    serving: Option<(HttpSettings, Server)>,
}

impl Web {
    /// Without `settings.http` it listens nowhere, until a reload brings that.
    pub fn start(
        settings: &Settings,
        commands: NodeHandle,
        monitor: Monitor,
        validate: Validator,
    ) -> Result<Self, Error> {
        settings.file.as_deref().inspect(|file| edit::clear_leftovers(file));
        let live = Arc::new(Live::new(settings));
        let mut web = Self { live, commands, monitor, validate, serving: None };
        web.serve(settings.http.as_ref())?;
        Ok(web)
    }

    /// A new address, token or certificate closes every connection, so that nobody stays in on an old token.
    pub fn reconfigure(&mut self, settings: &Settings) {
        self.live.reconfigure(settings);
        let before = self.serving.as_ref().map(|(http, _)| http.clone());
        if before == settings.http {
            return;
        }
        if let Some((_, server)) = self.serving.take() {
            server.finish(Instant::now() + HANDOVER);
        }
        let Err(error) = self.serve(settings.http.as_ref()) else { return };
        log::error!("{error}");
        // The old address is better than none, but the old token may be why the config changed.
        let both = before.zip(settings.http.clone());
        let fallback = both.map(|(old, new)| HttpSettings { listen: old.listen, ..new });
        if let Err(error) = self.serve(fallback.as_ref()) {
            log::error!("{error}");
        }
    }

    pub fn record(&self, record: &Record) {
        self.live.record(record);
    }

    pub fn observe(&self, observation: &Observation) {
        if self.serving.is_some() {
            self.live.observe(observation);
        }
    }

    pub fn source_ended(&self, camera: &str) {
        if let Some(view) = self.live.node().cameras.get_mut(camera) {
            view.interrupt();
        }
    }

    /// Whether the camera's next frame should bring its picture.
    pub fn wants_picture(&self, camera: &str) -> bool {
        self.serving.is_some() && self.live.wants_picture(camera)
    }

    /// Whether somebody has lately asked for the camera's pictures.
    pub fn is_watched(&self, camera: &str) -> bool {
        self.serving.is_some() && self.live.is_watched(camera)
    }

    pub fn finish(self, deadline: Instant) {
        if let Some((_, server)) = self.serving {
            server.finish(deadline);
        }
    }

    fn serve(&mut self, http: Option<&HttpSettings>) -> Result<(), Error> {
        let Some(http) = http else { return Ok(()) };
        let failed = |error: io::Error| {
            Error::failed(format!(
                "cannot listen on {}: {error}; choose another address with [http] listen or --http",
                http.listen
            ))
        };
        let listener = TcpListener::bind(http.listen).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let guard = Guard::new(&HttpSettings { listen: address, ..http.clone() });
        let folders = certificate::folders(&self.live.settings());
        let tls =
            http.https.as_ref().map(|it| certificate::server_config(it, &folders)).transpose()?;
        announce(address, &guard, if tls.is_some() { "https" } else { "http" });
        let (live, commands) = (self.live.clone(), self.commands.clone());
        let api = Arc::new(Api::new(live, commands, self.monitor.clone(), self.validate));
        let https = tls.map(|config| (config, api.clone().plain_router()));
        let server =
            Server::start(listener, Routes { all: api.router(guard), https }).map_err(failed)?;
        self.serving = Some((http.clone(), server));
        Ok(())
    }
}

fn announce(address: SocketAddr, guard: &Guard, scheme: &str) {
    if guard.locks_everybody_out() {
        log::warn!(
            "{address} can be reached by other machines, so the page needs `token` under [http], \
             and /metrics needs that or `public_metrics = true`"
        );
    } else if address.ip().is_unspecified() {
        let here = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
        log::info!("the page is at {scheme}://{here}/ and on this machine's other addresses");
    } else {
        log::info!("the page is at {scheme}://{address}/");
    }
}
