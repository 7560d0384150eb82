//! Splits a launch line into elements, links and the rest, so that it can be changed.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Element(Element),
    Link,
    /// `name.` or `name.pad`.
    Reference(String),
    /// Caps, a URI or a bin's bracket, left to GStreamer's parser.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Element {
    pub factory: String,
    /// The values are as GStreamer's parser wants them.
    pub properties: Vec<(String, String)>,
}

impl Element {
    pub fn new(factory: &str) -> Self {
        Self { factory: factory.to_owned(), properties: Vec::new() }
    }

    /// A property's value, with quotes and backslashes undone.
    pub fn get(&self, property: &str) -> Option<String> {
        self.properties.iter().rfind(|(name, _)| name == property).map(|(_, value)| unescape(value))
    }

    pub fn take(&mut self, property: &str) -> Option<String> {
        let value = self.get(property);
        self.properties.retain(|(name, _)| name != property);
        value
    }

    pub fn set(&mut self, property: &str, value: &str) {
        self.take(property);
        let escaped = value
            .chars()
            .flat_map(|c| "\\\"' !".contains(c).then_some('\\').into_iter().chain([c]));
        self.properties.push((property.to_owned(), escaped.collect()));
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Element(element) => {
                f.write_str(&element.factory)?;
                element.properties.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
            }
            Self::Link => f.write_str("!"),
            Self::Reference(text) | Self::Other(text) => f.write_str(text),
        }
    }
}

pub fn split<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<Part> {
    let mut parts = Vec::new();
    for word in join_assignments(words) {
        let mut rest = word.as_str();
        while !rest.is_empty() {
            // A property's value runs to the end of the word, whatever it holds.
            if let (Some(Part::Element(element)), Some((name, value))) =
                (parts.last_mut(), assignment(rest))
            {
                element.properties.push((name.to_owned(), escape_spaces(value)));
                break;
            }
            let (text, after) =
                rest.split_once('!').map_or((rest, None), |(text, after)| (text, Some(after)));
            push(&mut parts, text.trim());
            parts.extend(after.map(|_| Part::Link));
            rest = after.unwrap_or_default().trim_start();
        }
    }
    parts
}

fn push(parts: &mut Vec<Part>, text: &str) {
    let is_name = |text: &str| !text.is_empty() && text.chars().all(is_name_character);
    match &mut parts[..] {
        _ if text.is_empty() => {}
        // Caps run to the next link.
        [.., Part::Link, Part::Other(caps)]
            if caps.contains('/') && !caps.contains("://") && wants_more(caps, text) =>
        {
            *caps = format!("{caps} {text}");
        }
        _ if is_name(text) => parts.push(Part::Element(Element::new(text))),
        _ if text.split_once('.').is_some_and(|(name, _)| is_name(name))
            && !text.contains(['/', '(']) =>
        {
            parts.push(Part::Reference(text.to_owned()));
        }
        _ if text.contains("://") => parts.push(Part::Other(escape_spaces(text))),
        _ => parts.push(Part::Other(text.to_owned())),
    }
}

/// Whether `next` goes on with `caps`, rather than starting another branch after a missing sink.
fn wants_more(caps: &str, next: &str) -> bool {
    !next.ends_with('.') || caps.ends_with([',', '=', ')'])
}

/// Makes one word of `name = value`.
fn join_assignments<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut joined = Vec::<String>::new();
    let mut wants_value = false;
    for word in words {
        match joined.last_mut() {
            Some(last) if word.starts_with('=') || (wants_value && word != "!") => {
                last.push_str(word)
            }
            _ => joined.push(word.to_owned()),
        }
        wants_value = word == "=";
    }
    joined
}

fn assignment(text: &str) -> Option<(&str, &str)> {
    text.split_once('=').filter(|(name, _)| {
        !name.is_empty() && name.chars().all(|c| is_name_character(c) || c == ':')
    })
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-%".contains(character)
}

/// Keeps a word in one piece, as `gst-launch-1.0` does with its arguments.
fn escape_spaces(word: &str) -> String {
    let (mut escaped, mut quoted, mut after_backslash) = (String::new(), false, false);
    for character in word.chars() {
        match character {
            '"' if !after_backslash => quoted = !quoted,
            ' ' if !after_backslash && !quoted => escaped.push('\\'),
            _ => {}
        }
        after_backslash = character == '\\' && !after_backslash;
        escaped.push(character);
    }
    if escaped.is_empty() { "\"\"".to_owned() } else { escaped }
}

fn unescape(value: &str) -> String {
    let quoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let mut characters = quoted.unwrap_or(value).chars();
    std::iter::from_fn(|| {
        characters.next().map(|c| if c == '\\' { characters.next().unwrap_or(c) } else { c })
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shown(words: &[&str]) -> Vec<String> {
        split(words.iter().copied()).iter().map(Part::to_string).collect()
    }

    #[test]
    fn links_need_no_spaces_and_values_keep_theirs() {
        assert_eq!(
            shown(&["filesrc", "location=a b!.mp4", "!tee", "name", "=", "t", "t.!queue"]),
            ["filesrc location=a\\ b!.mp4", "!", "tee name=t", "t.", "!", "queue"]
        );
    }

    #[test]
    fn caps_may_span_words() {
        assert_eq!(
            shown(&["a", "!", "video/x-raw(memory:NVMM),", "width=(int)", "8,", "format=NV12!b"]),
            ["a", "!", "video/x-raw(memory:NVMM), width=(int) 8, format=NV12", "!", "b"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_value_that_is_set_reads_back_the_same(value in "[ -~é]{1,20}") {
            let mut element = Element::new("filesrc");
            element.set("location", &value);
            let word = format!("location={}", element.properties[0].1);
            let Part::Element(again) = &split(["filesrc", &word])[0] else { panic!("no element") };
            prop_assert_eq!(again.get("location"), Some(value));
        }

        #[test]
        fn splitting_loses_no_link(words in prop::collection::vec("[a-c./,!é ]{0,6}", 0..8)) {
            let parts = split(words.iter().map(String::as_str));
            let links = parts.iter().filter(|part| **part == Part::Link).count();
            prop_assert_eq!(links, words.concat().matches('!').count());
        }
    }
}
