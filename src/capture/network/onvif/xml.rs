//! Reads a device's XML into a small tree, within limits. Names lose their prefixes, which cameras
//! often fail to declare, and no entity but XML's own is expanded.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::capture::fault::{Fault, Reason};

/// A recorder with 64 cameras needs about half of this for its profiles.
pub const MOST_BYTES: usize = 2 << 20;
const MOST_DEPTH: usize = 32;

#[derive(Debug, Default)]
pub struct Element {
    name: String,
    /// The one attribute that ONVIF needs of us.
    pub token: Option<String>,
    text: String,
    children: Vec<Element>,
}

impl Element {
    /// The result has the document's root as its child.
    pub fn parse(xml: &str) -> Result<Self, Fault> {
        let bad = |what: &str| Reason::Failed.because(format!("its ONVIF answer {what}"));
        let (mut reader, mut open) = (Reader::from_str(xml), vec![Self::default()]);
        reader.config_mut().expand_empty_elements = true;
        reader.config_mut().allow_dangling_amp = true;
        loop {
            let depth = open.len();
            let text = &mut open[depth - 1].text;
            match reader.read_event().map_err(|_| bad("is not XML"))? {
                Event::Start(_) if depth > MOST_DEPTH => return Err(bad("is nested too deeply")),
                Event::Start(start) => open.push(Self::of(&start)),
                Event::End(_) if depth > 1 => {
                    let closed = open.pop();
                    open[depth - 2].children.extend(closed);
                }
                Event::Text(part) => text.push_str(&part),
                Event::CData(part) => text.push_str(&part),
                Event::GeneralRef(name) => text.push_str(&unescaped(&format!("&{};", &*name))),
                Event::Eof if depth == 1 => return Ok(open.remove(0)),
                Event::Eof => return Err(bad("is cut off")),
                _ => {}
            }
        }
    }

    fn of(start: &BytesStart) -> Self {
        let token = start.try_get_attribute("token").ok().flatten().map(|it| unescaped(&it.value));
        Self { name: start.local_name().into_inner().to_owned(), token, ..Self::default() }
    }

    /// The elements of this name below this one, but not below each other.
    pub fn all(&self, name: &str) -> Vec<&Self> {
        let children = self.children.iter();
        children
            .flat_map(|child| if child.name == name { vec![child] } else { child.all(name) })
            .collect()
    }

    pub fn first(&self, name: &str) -> Option<&Self> {
        self.all(name).first().copied()
    }

    pub fn text_of(&self, name: &str) -> Option<&str> {
        self.first(name).map(Self::text)
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text_of(name)?.parse().ok()
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    pub fn text(&self) -> &str {
        self.text.trim()
    }
}

fn unescaped(text: &str) -> String {
    unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_whole_whether_or_not_the_camera_escapes_it() {
        let xml =
            "<a:A token='1&amp;'><b:Uri> x?a=1&amp;b=2&c=&#51;<![CDATA[&]]> </b:Uri><E/></a:A>";
        let root = Element::parse(xml).unwrap();
        assert_eq!(root.text_of("Uri"), Some("x?a=1&b=2&c=3&"));
        assert_eq!(root.first("A").unwrap().token.as_deref(), Some("1&"));
    }

    #[test]
    fn depth_is_bounded_and_entities_are_not_expanded() {
        assert!(Element::parse(&"<a>".repeat(100_000)).unwrap_err().detail.contains("too deeply"));
        let root = Element::parse("<!DOCTYPE a [<!ENTITY e 'boom'>]><a>&e;</a>").unwrap();
        assert_eq!(root.text_of("a"), Some("&e;"));
    }
}
