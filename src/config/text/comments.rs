//! Decides which table or key a comment belongs to, as a reader would.
//!
//! Comments right above something are about it, and so are those that follow a table's last key
//! without a gap. A heading such as `# --- Rules ---` is about nothing in particular, and a key
//! that is commented out belongs to the table before it.

use std::ops::Range;

use toml::de::DeTable;

use super::outline::{Form, Outline};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Line {
    Blank,
    Prose,
    Heading,
    DisabledKey,
    DisabledHeader,
    Toml,
}

impl Outline<'_> {
    pub fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |end| end + 1)
    }

    /// Where the next line starts.
    pub fn line_end(&self, at: usize) -> usize {
        self.text[at..].find('\n').map_or(self.text.len(), |end| at + end + 1)
    }

    fn line(&self, start: usize) -> Line {
        let line = self.text[start..self.line_end(start)].trim_end();
        let words = line.trim_start().trim_start_matches('#').trim();
        let is_ruled = ["---", "===", "###", "***", "___", "──"].iter().any(|it| line.contains(it));
        if line.is_empty() {
            Line::Blank
        } else if !self.comments.contains(&(start + line.len() - line.trim_start().len())) {
            Line::Toml
        } else if DeTable::parse(words).is_ok_and(|keys| !keys.get_ref().is_empty()) {
            if words.starts_with('[') { Line::DisabledHeader } else { Line::DisabledKey }
        } else if is_ruled || words.starts_with(":schema") {
            Line::Heading
        } else {
            Line::Prose
        }
    }

    /// The spaces before `part`, if nothing else is before it on its line.
    pub fn indent(&self, part: usize) -> Option<&str> {
        let start = self.parts[part].span.start;
        let before = self.text[..start].trim_end_matches([' ', '\t']);
        (before.is_empty() || before.ends_with('\n')).then(|| &self.text[before.len()..start])
    }

    /// Where a key or an item ends, with its comma.
    pub fn end(&self, part: usize) -> usize {
        self.parts[part].comma.map_or(self.parts[part].span.end, |comma| comma + 1)
    }

    /// Whether a key or an item shares its lines with nothing but comments.
    pub fn stands_alone(&self, part: usize) -> bool {
        let rest = self.text[self.end(part)..].trim_start_matches([' ', '\t']);
        self.indent(part).is_some() && rest.starts_with(['#', '\r', '\n'])
    }

    /// Where the comments that are about `part` start. Those that open the file are about the file.
    pub fn start_with_comments(&self, part: usize) -> usize {
        let own = self.line_start(self.parts[part].span.start);
        let start = self.prose_above(own);
        if start == 0 { own } else { start }
    }

    /// Where the prose starts that stands right above the line at `start`.
    fn prose_above(&self, mut start: usize) -> usize {
        while start > 0 && self.line(self.line_start(start - 1)) == Line::Prose {
            start = self.line_start(start - 1);
        }
        start
    }

    /// The comment lines above a key or an item, and the rest of its last line.
    pub fn comments_of(&self, part: usize) -> (&str, &str) {
        if !self.stands_alone(part) {
            return ("", "\n");
        }
        let (start, end) = (self.line_start(self.parts[part].span.start), self.end(part));
        (&self.text[self.start_with_comments(part)..start], &self.text[end..self.line_end(end)])
    }

    /// The lines of a part that stands alone, with its comments.
    pub fn lines(&self, part: usize) -> Range<usize> {
        let mut end = self.line_end(self.end(part));
        if self.parts[part].form == Form::Section {
            let limit = self.next_section(part);
            while end < limit && matches!(self.line(end), Line::Prose | Line::DisabledKey) {
                end = self.line_end(end);
            }
            // What stands right above a disabled table is about that.
            if end < limit && self.line(end) == Line::DisabledHeader {
                end = self.prose_above(end);
            }
        }
        self.start_with_comments(part)..end
    }

    /// With the blank lines after it, unless they are needed to set off the keys before it.
    pub fn with_gap(&self, Range { start, mut end }: Range<usize>) -> Range<usize> {
        let is_after_keys = start > 0 && self.line(self.line_start(start - 1)) == Line::Toml;
        while !is_after_keys && end < self.text.len() && self.line(end) == Line::Blank {
            end = self.line_end(end);
        }
        start..end
    }

    /// Where a new table can follow `section` without taking over any of its disabled keys.
    pub fn after_section(&self, section: usize) -> usize {
        let (mut end, limit) = (self.lines(section).end, self.next_section(section));
        let (mut at, mut has_key) = (end, false);
        while at < limit {
            match self.line(at) {
                Line::DisabledKey => has_key = true,
                Line::Blank => has_key = false,
                Line::Prose => {}
                Line::Heading | Line::DisabledHeader | Line::Toml => break,
            }
            at = self.line_end(at);
            end = if has_key { at } else { end };
        }
        end
    }

    /// Where a first key before all headers goes: after the file's opening comment, if a blank
    /// line sets that off.
    pub fn after_opening(&self) -> usize {
        let mut at = 0;
        while at < self.text.len() && !matches!(self.line(at), Line::Blank | Line::Toml) {
            at = self.line_end(at);
        }
        if at > 0 && self.line(at) == Line::Blank { self.line_end(at) } else { 0 }
    }

    fn next_section(&self, section: usize) -> usize {
        let mut later = section + 1..self.parts.len();
        let next = later.find(|&part| self.parts[part].form == Form::Section);
        next.map_or(self.text.len(), |next| self.start_with_comments(next))
    }
}
