//! Finds where each table, key and array item stands in a config's text.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Peekable;
use std::ops::Range;
use std::vec::IntoIter;

use toml_parser::Source;
use toml_parser::parser::{Event, EventKind, parse_document};

use crate::schema::Segment;

pub const ROOT: usize = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A header with the keys below it, or the keys before the first header.
    Section,
    InlineTable,
    Array,
    Scalar,
}

/// A section, a key with its value, or an item of an array.
pub struct Part {
    pub path: Vec<Segment>,
    pub form: Form,
    /// From its header or key to the end of its last value.
    pub span: Range<usize>,
    /// The last word of its key. An item has none.
    pub key: Range<usize>,
    /// Of a section, the header.
    pub value: Range<usize>,
    /// The comma that follows it within brackets or braces.
    pub comma: Option<usize>,
    pub parent: usize,
    pub children: Vec<usize>,
}

pub struct Outline<'a> {
    pub text: &'a str,
    /// In the order of the text.
    pub parts: Vec<Part>,
    /// Where each comment starts.
    pub comments: BTreeSet<usize>,
    by_path: BTreeMap<Vec<Segment>, usize>,
}

type Events = Peekable<IntoIter<Event>>;

impl<'a> Outline<'a> {
    /// `None` for text that is not TOML.
    pub fn of(text: &'a str) -> Option<Self> {
        let (mut events, mut error) = (Vec::new(), None);
        parse_document(&Source::new(text).lex().into_vec(), &mut events, &mut error);
        if error.is_some() {
            return None;
        }
        let comments = events.iter().filter(|event| event.kind() == EventKind::Comment);
        let comments = comments.map(|event| event.span().start()).collect();
        events.retain(|event| {
            use EventKind::{Comment, KeySep, Newline, Whitespace};
            !matches!(event.kind(), Whitespace | Newline | Comment | KeySep)
        });
        let mut outline = Self { text, parts: Vec::new(), comments, by_path: BTreeMap::new() };
        outline.add(Vec::new(), Form::Section, ROOT, 0..0, 0..0);
        outline.read_sections(&mut events.into_iter().peekable())?;
        Some(outline)
    }

    fn read_sections(&mut self, events: &mut Events) -> Option<()> {
        // How many tables each `[[list]]` has had so far.
        let (mut section, mut counts) = (ROOT, BTreeMap::<Vec<Segment>, usize>::new());
        while events.peek().is_some() {
            let Some(open) = events.next_if(|event| event.kind() != EventKind::SimpleKey) else {
                let pair = self.read_pair(events, section)?;
                self.parts[section].span.end = self.parts[pair].span.end;
                continue;
            };
            let (keys, last) = self.read_keys(events)?;
            let mut path = Vec::new();
            for key in keys {
                path.extend(counts.get(&path).map(|count| Segment::Index(count - 1)));
                path.push(key);
            }
            if open.kind() == EventKind::ArrayTableOpen {
                let count = counts.entry(path.clone()).or_default();
                path.push(Segment::Index(*count));
                *count += 1;
            }
            let header = open.span().start()..events.next()?.span().end();
            section = self.add(path, Form::Section, ROOT, last, header);
        }
        Some(())
    }

    /// The words of a key that may be dotted, and the place of the last.
    fn read_keys(&self, events: &mut Events) -> Option<(Vec<Segment>, Range<usize>)> {
        let (mut keys, mut last) = (Vec::new(), None);
        while let Some(event) = events.next_if(|event| event.kind() == EventKind::SimpleKey) {
            let mut key = String::new();
            Source::new(self.text).get(event)?.decode_key(&mut key, &mut ());
            keys.push(Segment::Key(key));
            last = Some(event.span().start()..event.span().end());
        }
        Some((keys, last?))
    }

    fn read_pair(&mut self, events: &mut Events, parent: usize) -> Option<usize> {
        let start = events.peek()?.span().start();
        let (keys, last) = self.read_keys(events)?;
        events.next()?;
        let path = [self.parts[parent].path.clone(), keys].concat();
        let pair = self.read_value(events, path, parent, last)?;
        self.parts[pair].span.start = start;
        Some(pair)
    }

    fn read_value(
        &mut self,
        events: &mut Events,
        path: Vec<Segment>,
        parent: usize,
        key: Range<usize>,
    ) -> Option<usize> {
        let first = events.next()?;
        let (form, close) = match first.kind() {
            EventKind::ArrayOpen => (Form::Array, EventKind::ArrayClose),
            EventKind::InlineTableOpen => (Form::InlineTable, EventKind::InlineTableClose),
            _ => (Form::Scalar, EventKind::Scalar),
        };
        let part = self.add(path, form, parent, key, first.span().start()..first.span().end());
        self.parts[parent].children.push(part);
        if form == Form::Scalar {
            return Some(part);
        }
        while events.peek()?.kind() != close {
            let child = if form == Form::Array {
                let Part { path, children, .. } = &self.parts[part];
                self.read_value(events, super::join(path, children.len()), part, 0..0)?
            } else {
                self.read_pair(events, part)?
            };
            let comma = events.next_if(|event| event.kind() == EventKind::ValueSep);
            self.parts[child].comma = comma.map(|comma| comma.span().start());
        }
        let end = events.next()?.span().end();
        (self.parts[part].span.end, self.parts[part].value.end) = (end, end);
        Some(part)
    }

    fn add(
        &mut self,
        path: Vec<Segment>,
        form: Form,
        parent: usize,
        key: Range<usize>,
        value: Range<usize>,
    ) -> usize {
        self.by_path.insert(path.clone(), self.parts.len());
        let (span, children) = (value.clone(), Vec::new());
        self.parts.push(Part { path, form, span, key, value, comma: None, parent, children });
        self.parts.len() - 1
    }

    /// `path` as the text spells it: a single table counts as a list of one.
    pub fn resolve(&self, path: &[Segment]) -> Vec<Segment> {
        let mut found = Vec::new();
        for segment in path {
            if *segment != Segment::Index(0) || !self.is_table(&found) {
                found.push(segment.clone());
            }
        }
        found
    }

    pub fn is_table(&self, path: &[Segment]) -> bool {
        self.within(path).next().is_some_and(|part| {
            let Part { path: own, form, .. } = &self.parts[part];
            match own.get(path.len()) {
                Some(next) => matches!(next, Segment::Key(_)),
                None => matches!(form, Form::Section | Form::InlineTable),
            }
        })
    }

    /// A table that only dotted keys or deeper headers make has no part of its own.
    pub fn find(&self, path: &[Segment]) -> Option<usize> {
        self.by_path.get(path).copied()
    }

    fn within(&self, path: &[Segment]) -> impl Iterator<Item = usize> {
        let later = self.by_path.range(path.to_vec()..);
        later.take_while(move |(own, _)| own.starts_with(path)).map(|(_, part)| *part)
    }

    /// The outermost parts that make up the value at `path`, in the order of the text.
    pub fn pieces(&self, path: &[Segment]) -> Vec<usize> {
        let is_outermost = |part: &usize| {
            let Part { form, parent, .. } = self.parts[*part];
            form == Form::Section || !self.parts[parent].path.starts_with(path)
        };
        let mut pieces = Vec::from_iter(self.within(path).filter(is_outermost));
        pieces.sort_unstable();
        pieces
    }

    /// The part at `path`, or the nearest around it.
    pub fn nearest(&self, path: &[Segment]) -> usize {
        (0..=path.len()).rev().find_map(|length| self.find(&path[..length])).unwrap_or(ROOT)
    }
}
