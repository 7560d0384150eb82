//! Reads a file from a web server, from wherever its demuxer asks.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use gstreamer as gst;
use gstreamer_app::{AppSrc, AppSrcCallbacks, AppStreamType};
use parking_lot::Mutex;

use super::client::Client;
use super::{Body, Retries, read_block};
use crate::capture::fault::{Fault, Reason};
use crate::capture::network::push;

const PARTIAL_CONTENT: u16 = 206;

pub struct Download {
    pub client: Client,
    /// It stands at `position`.
    pub body: Option<Body>,
    pub position: u64,
    pub length: u64,
    pub timeout: Duration,
}

impl Download {
    /// The source's own thread does the reading, so no old data can follow a seek.
    pub fn serve(self, source: &AppSrc, can_seek: bool) {
        source.set_size(self.length as i64);
        source.set_stream_type(if can_seek {
            AppStreamType::Seekable
        } else {
            AppStreamType::Stream
        });
        let reader = Arc::new(Mutex::new(self));
        let seeker = reader.clone();
        let read = move |source: &AppSrc, _| match reader.lock().read() {
            Ok(Some(block)) => _ = push(source, block, None),
            Ok(None) => _ = source.end_of_stream(),
            Err(fault) => {
                gst::element_error!(source, gst::ResourceError::Read, ("{}", fault.detail))
            }
        };
        let seek = move |_: &AppSrc, position| {
            let mut download = seeker.lock();
            if std::mem::replace(&mut download.position, position) != position {
                download.body = None;
            }
            true
        };
        source.set_callbacks(AppSrcCallbacks::builder().need_data(read).seek_data(seek).build());
    }

    /// A download that breaks off is taken up again.
    fn read(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        let mut retries = Retries::default();
        while self.position < self.length {
            if let Some(block) = retries.allow(self.read_on())? {
                self.position += block.len() as u64;
                return Ok(Some(block));
            }
        }
        Ok(None)
    }

    fn read_on(&mut self) -> Result<Vec<u8>, Fault> {
        self.client.deadline.set(self.timeout);
        let mut body = match self.body.take() {
            Some(body) => body,
            None => {
                let mut response =
                    self.client.get(&self.client.target.url.clone(), self.position)?;
                if response.status != PARTIAL_CONTENT {
                    io::copy(&mut (&mut response.body).take(self.position), &mut io::sink())?;
                }
                Body::new(response.body)
            }
        };
        let block = read_block(&mut body)?;
        self.body = Some(body);
        block.ok_or_else(|| Reason::Disconnected.because("the download broke off"))
    }
}
