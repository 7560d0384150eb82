//! Changes a config's text in place. Every byte that a change does not concern stays, and with it
//! the comments, the variables and the user's own spelling.

mod comments;
mod outline;
mod splices;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::Value;

use self::outline::{Form, Outline, Part};
use self::splices::Splices;
use crate::model::redaction;
use crate::model::secret::is_secret_name;
use crate::schema::Segment;
use crate::schema::template::Template;

/// The keys of a new table, in their order.
pub type Table = Vec<(String, Toml)>;

/// A value as the file is to spell it.
#[derive(Clone, Debug, PartialEq)]
pub struct Toml(String);

impl Toml {
    /// Doubles each dollar, so that none can open a `${VARIABLE}`.
    pub fn plain(value: &Value) -> Self {
        Self(match value {
            Value::String(text) => quoted(&escape(text)),
            Value::Array(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|it| Self::plain(it).0)).join(", "))
            }
            Value::Object(keys) => {
                inline_table(&keys.iter().map(|(key, it)| (key.clone(), Self::plain(it))).collect())
            }
            Value::Null => quoted(""),
            other => other.to_string(),
        })
    }

    /// Text whose variables count. What a client sent must have been through [`escape`].
    pub fn template(text: &str) -> Self {
        Self(quoted(text))
    }
}

pub fn escape(text: &str) -> String {
    text.replace('$', "$$")
}

/// Each `${VARIABLE}` in a value as it is typed.
pub fn variables(typed: &str) -> BTreeSet<String> {
    let found = RefCell::new(BTreeSet::new());
    let note = |name: &str| {
        found.borrow_mut().insert(format!("${{{name}}}"));
        Some(String::new())
    };
    // Its faults are for whoever reads the value to report.
    let _ = Template::parse(typed, &note);
    found.into_inner()
}

/// JSON's escapes are TOML's too, but TOML takes no raw DEL.
fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace('\x7f', "\\u007f")
}

pub fn join(path: &[Segment], next: impl Into<Segment>) -> Vec<Segment> {
    [path, &[next.into()]].concat()
}

fn dotted(path: &[Segment]) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    let words = path.iter().filter_map(|segment| match segment {
        Segment::Key(key) if !key.is_empty() && key.chars().all(is_bare) => Some(key.clone()),
        Segment::Key(key) => Some(quoted(key)),
        Segment::Index(_) => None,
    });
    Vec::from_iter(words).join(".")
}

fn pairs(table: &Table) -> impl Iterator<Item = String> {
    table.iter().map(|(key, Toml(value))| format!("{} = {value}", dotted(&[key.as_str().into()])))
}

fn inline_table(table: &Table) -> String {
    format!("{{ {} }}", Vec::from_iter(pairs(table)).join(", "))
}

/// The table at `path` under its header.
pub fn header(path: &[Segment], table: &Table) -> String {
    let header = match path.last() {
        Some(Segment::Index(_)) => format!("[[{}]]\n", dotted(path)),
        _ => format!("[{}]\n", dotted(path)),
    };
    pairs(table).fold(header, |text, pair| text + &pair + "\n")
}

fn line_ending(text: &str) -> &'static str {
    if text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r')) { "\r\n" } else { "\n" }
}

/// Changes to one text. Every path is one of the text as it was.
#[derive(Default)]
pub struct Changes {
    values: Vec<(Vec<Segment>, Change)>,
    new_keys: Vec<(Vec<Segment>, Toml)>,
    new_tables: Vec<(Vec<Segment>, Vec<Table>)>,
    removed_tables: Vec<Vec<Segment>>,
    orders: Vec<(Vec<Segment>, Vec<usize>)>,
    last_comment: String,
}

enum Change {
    Set(Toml),
    Update { old: Value, new: Value },
    Rename(String),
    Remove,
}

impl Changes {
    /// Replaces a key's value, or adds the key.
    pub fn set(&mut self, path: Vec<Segment>, value: Toml) {
        self.values.push((path, Change::Set(value)));
    }

    /// As [`Self::set`], but of an array that means `old`, only the items that differ are touched.
    pub fn update(&mut self, path: Vec<Segment>, old: Value, new: Value) {
        self.values.push((path, Change::Update { old, new }));
    }

    /// Adds a key whose name may be that of one which is renamed or removed.
    pub fn add(&mut self, path: Vec<Segment>, value: Toml) {
        self.new_keys.push((path, value));
    }

    pub fn rename(&mut self, path: Vec<Segment>, key: &str) {
        self.values.push((path, Change::Rename(key.to_owned())));
    }

    /// Removes a key, if it is there, with the comments that are about it.
    pub fn remove(&mut self, path: Vec<Segment>) {
        self.values.push((path, Change::Remove));
    }

    pub fn append_tables(&mut self, list: Vec<Segment>, tables: Vec<Table>) {
        self.new_tables.extend((!tables.is_empty()).then_some((list, tables)));
    }

    /// Removes one table of a list, with the tables within it.
    pub fn remove_table(&mut self, path: Vec<Segment>) {
        self.removed_tables.push(path);
    }

    /// After all else, gives place `n` of the list the table that is then at `order[n]`.
    pub fn reorder(&mut self, list: Vec<Segment>, order: Vec<usize>) {
        self.orders.extend((!order.is_sorted()).then_some((list, order)));
    }

    /// Puts `lines` at the end of the text, as a comment of their own.
    pub fn append_comment(&mut self, lines: &str) {
        self.last_comment.extend(lines.lines().map(|line| format!("# {line}\n")));
    }

    /// `None` if the text is not TOML, or lacks a table that is to be moved.
    pub fn apply(mut self, original: &str) -> Option<String> {
        let ending = line_ending(original);
        let lacks_ending = !original.is_empty() && !original.ends_with('\n');
        let mut text = original.to_owned() + if lacks_ending { ending } else { "" };
        // Each pass leaves the paths of the later ones as they were.
        text = pass(text, &self.values, |splices, path, change| {
            self.new_keys.extend(change_value(splices, path, change).map(|it| (path.to_vec(), it)));
            Some(())
        })?;
        text = pass(text, &self.new_keys, |splices, path, value| {
            splices.add_key(path, value);
            Some(())
        })?;
        text = pass(text, &self.new_tables, |splices, list, _| {
            splices.outline.is_table(list).then(|| splices.make_list(list));
            Some(())
        })?;
        text = pass(text, &self.new_tables, |splices, list, tables| {
            splices.append(list, tables);
            Some(())
        })?;
        let removed = Vec::from_iter(self.removed_tables.into_iter().map(|path| (path, ())));
        text = pass(text, &removed, |splices, path, ()| {
            splices.outline.pieces(path).into_iter().for_each(|piece| splices.remove(piece));
            Some(())
        })?;
        text = pass(text, &self.orders, |splices, list, order| {
            let tables = (0..order.len()).map(|index| splices.outline.find(&join(list, index)));
            splices.reorder(&tables.collect::<Option<Vec<_>>>()?, order);
            Some(())
        })?;
        // A table that is removed from the end leaves the gap before it.
        let gap = ending.repeat(2);
        while text.ends_with(&gap) && !original.ends_with(&gap) {
            text.truncate(text.len() - ending.len());
        }
        if !self.last_comment.is_empty() {
            text += &format!("\n{}", self.last_comment).replace('\n', ending);
        }
        let text = text.strip_suffix(ending).filter(|_| lacks_ending).unwrap_or(&text);
        Some(if original.is_empty() { text.trim_start() } else { text }.to_owned())
    }
}

fn pass<T>(
    text: String,
    changes: &[(Vec<Segment>, T)],
    mut make: impl FnMut(&mut Splices, &[Segment], &T) -> Option<()>,
) -> Option<String> {
    if changes.is_empty() {
        return Some(text);
    }
    let outline = Outline::of(&text)?;
    let mut splices = Splices::new(&outline);
    for (path, change) in changes {
        make(&mut splices, &outline.resolve(path), change)?;
    }
    Some(splices.finish())
}

/// Gives the value if its key has yet to be added.
fn change_value(splices: &mut Splices, path: &[Segment], change: &Change) -> Option<Toml> {
    let outline = splices.outline;
    let pair = outline.find(path).filter(|&part| outline.parts[part].form != Form::Section);
    match (change, pair) {
        (Change::Set(Toml(new)), Some(pair)) => {
            splices.replace(outline.parts[pair].value.clone(), new);
        }
        (Change::Update { old, new }, Some(pair)) => update(splices, pair, old, new),
        (Change::Rename(key), Some(pair)) => {
            splices.replace(outline.parts[pair].key.clone(), dotted(&[key.as_str().into()]));
        }
        _ => {
            outline.pieces(path).into_iter().for_each(|piece| splices.remove(piece));
            return match change {
                Change::Set(value) => Some(value.clone()),
                Change::Update { new, .. } => Some(Toml::plain(new)),
                Change::Rename(_) | Change::Remove => None,
            };
        }
    }
    None
}

/// Items that are still there keep their text and comments, and so do those that were changed.
fn update(splices: &mut Splices, part: usize, old: &Value, new: &Value) {
    let Part { form, children, value, .. } = &splices.outline.parts[part];
    let (old, new) = match (old, new) {
        _ if old == new => return,
        (Value::Array(old), Value::Array(new))
            if *form == Form::Array && children.len() == old.len() =>
        {
            (old, new)
        }
        _ => return splices.replace(value.clone(), Toml::plain(new).0),
    };
    let (moved, mut from, mut to) = (follow_move(old, new), 0, 0);
    while from < old.len() || to < new.len() {
        // An item counts as added or removed only if that brings equal ones together.
        let (is_added, is_removed) = match (moved.get(from), new.get(to)) {
            (Some(was), Some(is)) if was == is || is.is_number() => (false, false),
            (Some(was), Some(is)) => (new[to..].contains(was), moved[from..].contains(is)),
            (was, is) => (was.is_none(), is.is_none()),
        };
        if is_added && !is_removed {
            splices.add_within(part, from, Toml::plain(&new[to]).0);
            to += 1;
        } else if is_removed && !is_added {
            splices.remove(children[from]);
            from += 1;
        } else {
            update(splices, children[from], &old[from], &new[to]);
            (from, to) = (from + 1, to + 1);
        }
    }
}

/// `old`, with each corner of a shape that was moved as a whole replaced by what it has become.
fn follow_move(old: &[Value], new: &[Value]) -> Vec<Value> {
    /// Corners are rounded when they are drawn.
    const ROUNDING: f64 = 0.002;
    let corner = |item: &Value| Some([item.get(0)?.as_f64()?, item.get(1)?.as_f64()?]);
    let successor = |item: &Value, [right, down]: [f64; 2]| {
        let [x, y] = corner(item)?;
        let is_there = |[a, b]: [f64; 2]| (a - x - right).hypot(b - y - down) < ROUNDING;
        new.iter().find(|it| corner(it).is_some_and(is_there))
    };
    // One of the first three corners is likely to be left, among the first three.
    let first = |items: &[Value]| Vec::from_iter(items.iter().take(3).filter_map(corner));
    let steps = first(old)
        .into_iter()
        .flat_map(|[x, y]| first(new).into_iter().map(move |[a, b]| [a - x, b - y]));
    let fits = |step| old.iter().filter_map(|item| successor(item, step)).count();
    match steps.max_by_key(|&step| fits(step)).filter(|&step| fits(step) > fits([0.0; 2]).max(1)) {
        Some(step) => {
            old.iter().map(|item| successor(item, step).unwrap_or(item).clone()).collect()
        }
        None => old.to_vec(),
    }
}

/// The tables at `paths`, as typed but each under a header of its own, so that they can stand at
/// the end of their owner whatever that has. Comments that may hold a secret are left out.
pub fn extract(text: &str, paths: &[Vec<Segment>]) -> Option<String> {
    let text = text.replace("\r\n", "\n") + "\n";
    let outline = Outline::of(&text)?;
    let under_header = |path: &[Segment], pairs: &[usize]| {
        let lines = pairs.iter().map(|&pair| {
            let Part { key, value, .. } = &outline.parts[pair];
            let (above, beside) = outline.comments_of(pair);
            format!("{above}{}{beside}", &text[key.start..value.end])
        });
        header(path, &Table::new()) + &String::from_iter(lines)
    };
    let comments = |part: usize| {
        let (above, beside) = outline.comments_of(part);
        above.to_owned() + beside.trim_start()
    };
    let mut tables = Vec::new();
    for path in paths {
        let path = outline.resolve(path);
        let pieces = outline.pieces(&path);
        let Some(first) = pieces.first().map(|&piece| &outline.parts[piece]) else { continue };
        match first.form {
            Form::Section => {
                tables.extend(pieces.iter().map(|&it| text[outline.lines(it)].to_owned()));
            }
            _ if first.path != path => tables.push(under_header(&path, &pieces)),
            Form::Array if !first.children.is_empty() => {
                let mut of_list = comments(pieces[0]);
                tables.extend(first.children.iter().map(|&item| {
                    let Part { path, children, .. } = &outline.parts[item];
                    std::mem::take(&mut of_list) + &comments(item) + &under_header(path, children)
                }));
            }
            _ => tables.push(comments(pieces[0]) + &under_header(&path, &first.children)),
        }
    }
    let is_safe = |line: &&str| {
        let key = line.trim_start().strip_prefix('#').and_then(|it| it.split_once('='));
        key.is_none_or(|(key, value)| !is_secret_name(key.trim()) && !value.contains("://"))
    };
    let tables = tables.join("\n");
    Some(redaction::redact(&String::from_iter(tables.split_inclusive('\n').filter(is_safe))))
}

/// Whether the text has anything at `path`.
pub fn has(text: &str, path: &[Segment]) -> bool {
    Outline::of(text).is_some_and(|outline| !outline.pieces(&outline.resolve(path)).is_empty())
}
