//! One pass of changes to a text, all found from one outline.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::outline::{Form, Outline, Part, ROOT};
use super::{Table, Toml, dotted, header, inline_table, join};
use crate::schema::Segment;

/// What changes between one pair of brackets or braces, where commas depend on all of it.
#[derive(Default)]
struct Brackets {
    removed: BTreeSet<usize>,
    /// By the number of old children before them.
    added: BTreeMap<usize, Vec<String>>,
}

pub struct Splices<'a> {
    pub outline: &'a Outline<'a>,
    splices: Vec<(Range<usize>, String)>,
    brackets: BTreeMap<usize, Brackets>,
    /// The text of each table that did not exist, and where it goes.
    new_tables: Vec<(Vec<Segment>, usize, String)>,
}

impl<'a> Splices<'a> {
    pub fn new(outline: &'a Outline<'a>) -> Self {
        Self { outline, splices: Vec::new(), brackets: BTreeMap::new(), new_tables: Vec::new() }
    }

    pub fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.splices.push((range, text.into()));
    }

    /// `text` has plain line feeds, and gets the file's line endings.
    fn insert(&mut self, at: usize, text: &str) {
        self.replace(at..at, text.replace('\n', super::line_ending(self.outline.text)));
    }

    pub fn remove(&mut self, part: usize) {
        let Part { form, parent, .. } = self.outline.parts[part];
        match self.outline.parts[parent].form {
            _ if form == Form::Section => {
                let lines = self.outline.lines(part);
                let joined =
                    self.splices.pop_if(|(last, new)| last.end == lines.start && new.is_empty());
                let start = joined.map_or(lines.start, |(last, _)| last.start);
                self.replace(self.outline.with_gap(start..lines.end), "");
            }
            Form::Section => self.replace(self.outline.lines(part), ""),
            _ => _ = self.brackets.entry(parent).or_default().removed.insert(part),
        }
    }

    /// Puts an item or a key between the brackets or braces of `part`, after `count` of its own.
    pub fn add_within(&mut self, part: usize, count: usize, text: String) {
        self.brackets.entry(part).or_default().added.entry(count).or_default().push(text);
    }

    pub fn add_key(&mut self, path: &[Segment], Toml(value): &Toml) {
        let (outline, table) = (self.outline, &path[..path.len() - 1]);
        let home = outline.nearest(table);
        let Part { path: own, form, children, value: heading, .. } = &outline.parts[home];
        let pair = format!("{} = {value}", dotted(&path[own.len()..]));
        let sibling = children.iter().rfind(|&&child| outline.parts[child].path.starts_with(table));
        match sibling {
            _ if *form != Form::Section => self.add_within(home, children.len(), pair),
            Some(&sibling) => {
                let indent = outline.indent(sibling).unwrap_or_default();
                self.insert(outline.line_end(outline.end(sibling)), &format!("{indent}{pair}\n"));
            }
            None if table.is_empty() => {
                self.insert(outline.after_opening(), &format!("{pair}\n\n"))
            }
            None if own == table => {
                self.insert(outline.line_end(heading.end), &format!("{pair}\n"))
            }
            None => {
                let known = self.new_tables.iter().position(|(known, ..)| known == table);
                let known = known.unwrap_or_else(|| {
                    let (at, header) = (self.after(home), format!("\n[{}]\n", dotted(table)));
                    self.new_tables.push((table.to_vec(), at, header));
                    self.new_tables.len() - 1
                });
                self.new_tables[known].2 +=
                    &format!("{} = {value}\n", dotted(&path[table.len()..]));
            }
        }
    }

    fn after(&self, section: usize) -> usize {
        if section == ROOT { self.outline.text.len() } else { self.outline.after_section(section) }
    }

    /// Gives the single table at `list` the form of a list, so that it can have company.
    pub fn make_list(&mut self, list: &[Segment]) {
        let outline = self.outline;
        let Some(table) = outline.find(list).map(|table| &outline.parts[table]) else {
            let pieces = outline.pieces(list);
            let pairs = pieces.iter().filter(|&&pair| outline.parts[pair].form != Form::Section);
            let table = pairs.map(|&pair| {
                self.remove(pair);
                let Part { path, value, .. } = &outline.parts[pair];
                format!("{} = {}", dotted(&path[list.len()..]), &outline.text[value.clone()])
            });
            let table = Toml(format!("[{{ {} }}]", Vec::from_iter(table).join(", ")));
            return self.add_key(list, &table);
        };
        if table.children.is_empty() {
            return outline.pieces(list).into_iter().for_each(|piece| self.remove(piece));
        }
        self.insert(table.value.start, "[");
        self.insert(table.value.end, "]");
    }

    pub fn append(&mut self, list: &[Segment], tables: &[Table]) {
        let (outline, owner) = (self.outline, &list[..list.len() - 1]);
        let is_inline = outline.parts[outline.nearest(owner)].form != Form::Section;
        match outline.find(list).map(|array| (array, outline.parts[array].children.len())) {
            Some((array, 0)) if !is_inline => self.remove_but_for_comments(array),
            Some((array, count)) => {
                return tables
                    .iter()
                    .for_each(|it| self.add_within(array, count, inline_table(it)));
            }
            None if is_inline => {
                let items = Vec::from_iter(tables.iter().map(inline_table)).join(", ");
                return self.add_key(list, &Toml(format!("[{items}]")));
            }
            None => {}
        }
        let last_section = |path: &[Segment]| {
            let is_section = |&piece: &usize| outline.parts[piece].form == Form::Section;
            outline.pieces(path).into_iter().rfind(is_section).filter(|_| !path.is_empty())
        };
        let at = self.after(last_section(list).or_else(|| last_section(owner)).unwrap_or(ROOT));
        for table in tables {
            self.insert(at, &format!("\n{}", header(&join(list, 0), table)));
        }
    }

    fn remove_but_for_comments(&mut self, pair: usize) {
        let (outline, span) = (self.outline, &self.outline.parts[pair].span);
        let lines = outline.line_start(span.start)..outline.line_end(span.end);
        let comments = outline.comments.range(lines.clone());
        let kept = String::from_iter(comments.map(|&at| &outline.text[at..outline.line_end(at)]));
        self.replace(lines, kept);
    }

    /// Place `n` gets the table that was at `order[n]`, with its comments.
    pub fn reorder(&mut self, tables: &[usize], order: &[usize]) {
        let outline = self.outline;
        let have_lines = tables.iter().all(|&table| outline.stands_alone(table));
        let ranges = |table: usize| {
            let Part { form, span, .. } = &outline.parts[table];
            match form {
                Form::Section => vec![outline.lines(table)],
                // The commas stay where they are.
                _ if have_lines => {
                    let lines = outline.lines(table);
                    vec![lines.start..span.end, outline.end(table)..lines.end]
                }
                _ => vec![span.clone()],
            }
        };
        for (&place, &from) in tables.iter().zip(order) {
            for (place, from) in ranges(place).into_iter().zip(ranges(tables[from])) {
                self.replace(place, &outline.text[from]);
            }
        }
    }

    fn rewrite_brackets(&mut self, part: usize, Brackets { removed, added }: Brackets) {
        let (outline, Part { children, value, .. }) = (self.outline, &self.outline.parts[part]);
        let ends_in_comma = children.last().is_some_and(|&it| outline.parts[it].comma.is_some());
        let mut left = children.len() - removed.len() + added.values().map(Vec::len).sum::<usize>();
        let mut needs_comma = || {
            left -= 1;
            left > 0 || ends_in_comma
        };
        let mut is_first = true;
        for count in 0..=children.len() {
            let (previous, next) =
                (children[..count].last().copied(), children.get(count).copied());
            for text in added.get(&count).into_iter().flatten() {
                let comma = if needs_comma() { "," } else { "" };
                let alone = |it: &usize| outline.stands_alone(*it);
                let line =
                    |of| format!("{}{text}{comma}\n", outline.indent(of).unwrap_or_default());
                match (previous, next) {
                    (Some(it), _) if alone(&it) => self.insert(outline.lines(it).end, &line(it)),
                    (None, Some(it)) if alone(&it) => {
                        self.insert(outline.lines(it).start, &line(it))
                    }
                    (Some(it), _) if is_first => {
                        self.insert(outline.end(it), &format!("{text}{comma}"))
                    }
                    (Some(it), _) => self.insert(outline.end(it), &format!(" {text}{comma}")),
                    (None, Some(it)) => {
                        self.insert(outline.parts[it].span.start, &format!("{text}{comma} "))
                    }
                    (None, None) if is_first => {
                        self.insert(value.start + 1, &format!("{text}{comma}"))
                    }
                    (None, None) => self.insert(value.start + 1, &format!(" {text}{comma}")),
                }
                is_first = false;
            }
            let Some(child) = next else { break };
            let Part { span, comma, .. } = &outline.parts[child];
            if !removed.contains(&child) {
                is_first = false;
                match (needs_comma(), *comma) {
                    (true, None) => self.insert(span.end, ","),
                    (false, Some(comma)) => self.replace(comma..comma + 1, ""),
                    _ => {}
                }
            } else if outline.stands_alone(child) {
                self.replace(outline.lines(child), "");
            } else {
                self.remove_from_shared_line(child, is_first);
            }
        }
    }

    /// `is_first` says that nothing stays between the opening bracket and `part`.
    fn remove_from_shared_line(&mut self, part: usize, is_first: bool) {
        let (outline, text) = (self.outline, self.outline.text);
        let (start, end) = (outline.parts[part].span.start, outline.end(part));
        let spaces = text[..start].trim_end_matches(' ').len();
        let next = text.len() - text[end..].trim_start_matches(' ').len();
        let is_last = outline.parts[outline.parts[part].parent].children.last() == Some(&part);
        if is_last && outline.indent(part).is_some() {
            self.replace(outline.start_with_comments(part)..outline.line_start(start), "");
        }
        let gone = match is_first {
            true if outline.comments.contains(&next) => {
                spaces..text[..outline.line_end(next)].trim_end().len()
            }
            true => start..next,
            false => spaces..end,
        };
        self.replace(gone, "");
    }

    pub fn finish(mut self) -> String {
        for (part, brackets) in std::mem::take(&mut self.brackets) {
            self.rewrite_brackets(part, brackets);
        }
        for (_, at, table) in std::mem::take(&mut self.new_tables) {
            self.insert(at, &table);
        }
        // The sort is stable, so what is inserted at one place keeps its order.
        self.splices.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut text, mut copied) = (String::new(), 0);
        for (range, new) in self.splices {
            // Two removals may both take the blank space between them.
            text += &self.outline.text[copied..range.start.max(copied)];
            text += &new;
            copied = copied.max(range.end);
        }
        text + &self.outline.text[copied..]
    }
}
