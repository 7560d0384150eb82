//! Cuts what an RTSP camera sends into messages and interleaved packets.

use memchr::memmem;

use crate::capture::fault::{Fault, Reason};

const MOST_HEAD_BYTES: usize = 32 << 10;
const MOST_BODY_BYTES: usize = 256 << 10;
/// How a camera's own messages start. Whatever else lies between packets is passed over.
const STARTS: [&str; 7] =
    ["RTSP/", "HTTP/", "OPTIONS ", "GET_PARAMETER ", "SET_PARAMETER ", "ANNOUNCE ", "TEARDOWN "];

#[derive(Debug, PartialEq)]
pub enum Item {
    Packet { channel: u8, data: Vec<u8> },
    Message(Message),
}

#[derive(Debug, PartialEq)]
pub struct Message {
    pub head: String,
    pub body: String,
}

impl Message {
    /// `None` for a request.
    pub fn status(&self) -> Option<u16> {
        self.head.strip_prefix("RTSP/")?.split_whitespace().nth(1)?.parse().ok()
    }

    pub fn headers<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let fields = self.head.lines().skip(1).filter_map(|line| line.split_once(':'));
        fields
            .filter(move |(key, _)| key.trim().eq_ignore_ascii_case(name))
            .map(|(_, it)| it.trim())
    }

    pub fn header<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.headers(name).next()
    }

    /// The value of `name=` in a header such as `Transport` or `Session`.
    pub fn parameter<'a>(&'a self, header: &'a str, name: &str) -> Option<&'a str> {
        let mut pairs = self.header(header)?.split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
}

#[derive(Default)]
pub struct Inbox {
    data: Vec<u8>,
    taken: usize,
}

impl Inbox {
    pub fn add(&mut self, data: &[u8]) {
        self.data.drain(..std::mem::take(&mut self.taken));
        self.data.extend_from_slice(data);
    }

    /// `None` until a whole item has come.
    pub fn take(&mut self) -> Result<Option<Item>, Fault> {
        loop {
            let rest = &self.data[self.taken..];
            let may_start = |start: &&str| start.bytes().zip(rest).all(|(a, b)| a == *b);
            let found = match *rest {
                [] | [b'$'] | [b'$', _] | [b'$', _, _] | [b'$', _, _, _] => None,
                // RTP and RTCP have the version 2 in their first two bits.
                [b'$', channel, high, low, first, ..] if first >> 6 == 2 => {
                    let end = 4 + usize::from(u16::from_be_bytes([high, low]));
                    rest.get(4..end).map(|data| (Item::Packet { channel, data: data.into() }, end))
                }
                _ if STARTS.iter().any(may_start) => message(rest)?,
                _ => {
                    self.taken += 1;
                    continue;
                }
            };
            self.taken += found.as_ref().map_or(0, |(_, length)| *length);
            return Ok(found.map(|(item, _)| item));
        }
    }
}

fn message(data: &[u8]) -> Result<Option<(Item, usize)>, Fault> {
    let too_long =
        || Reason::Failed.because("its RTSP answer is longer than any camera's should be");
    let searched = &data[..data.len().min(MOST_HEAD_BYTES)];
    // Some cameras end their lines with a bare line feed.
    let ends =
        ["\n\r\n", "\n\n"].map(|end| Some(memmem::find(searched, end.as_bytes())? + end.len()));
    let Some(head_end) = ends.into_iter().flatten().min() else {
        return if data.len() < MOST_HEAD_BYTES { Ok(None) } else { Err(too_long()) };
    };
    let head = String::from_utf8_lossy(&data[..head_end]).into_owned();
    let mut message = Message { head, body: String::new() };
    let length = message.header("Content-Length").and_then(|it| it.parse().ok()).unwrap_or(0);
    if length > MOST_BODY_BYTES {
        return Err(too_long());
    }
    Ok(data.get(head_end..head_end + length).map(|body| {
        message.body = String::from_utf8_lossy(body).into_owned();
        (Item::Message(message), head_end + length)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_found_among_stray_bytes_in_blocks_of_any_length() {
        let sent =
            b"\r\n$\x02\0\x02\x80a$junk RTSP/1.0 200 OK\ncontent-length : 2\n\nhi\0$\0\0\x01\x81";
        for block in 1..=sent.len() {
            let (mut inbox, mut items) = (Inbox::default(), Vec::new());
            for data in sent.chunks(block) {
                inbox.add(data);
                items.extend(std::iter::from_fn(|| inbox.take().unwrap()));
            }
            let [first, Item::Message(answer), last] = &items[..] else { panic!("{items:?}") };
            assert_eq!(*first, Item::Packet { channel: 2, data: b"\x80a".into() });
            assert_eq!((answer.status(), answer.body.as_str()), (Some(200), "hi"));
            assert_eq!(*last, Item::Packet { channel: 0, data: b"\x81".into() });
        }
    }

    #[test]
    fn an_endless_answer_is_refused() {
        for rest in ["x".repeat(MOST_HEAD_BYTES), "Content-Length: 999999999\r\n\r\n".into()] {
            let mut inbox = Inbox::default();
            inbox.add(format!("RTSP/1.0 200 OK\r\n{rest}").as_bytes());
            assert!(inbox.take().is_err());
        }
    }
}
