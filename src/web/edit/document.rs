//! Changes a config's text. Only values that differ are written, so that comments, variables and
//! the user's own spelling stay.

use serde::Serialize;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Key, Table, TableLike, Value};

use super::draft::{Draft, Rule, Shape};
use crate::model::record::Kind;

/// `text` with the camera at `index` changed from `before`, which is what it holds, to `after`.
pub fn rewrite(
    text: &str,
    index: usize,
    [before, after]: [&Draft; 2],
    thermal: bool,
) -> Option<String> {
    let mut document: DocumentMut = text.replace("\r\n", "\n").parse().ok()?;
    let cameras = document.get_mut("camera")?;
    let camera = if cameras.is_table_like() { cameras } else { cameras.get_mut(index)? };
    let camera = camera.as_table_like_mut()?;
    write_shapes(camera, "zones", &before.zones, &after.zones)?;
    write_shapes(camera, "masks", &before.masks, &after.masks)?;
    write_shapes(camera, "lines", &before.lines, &after.lines)?;
    if before.rules != after.rules {
        let removed = write_rules(camera, &before.rules, &after.rules, thermal)?;
        removed.iter().rev().for_each(|table| keep_loose_comments(&mut document, table));
    }
    let changed = document.to_string();
    let crlf = text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
    Some(if crlf { changed.replace('\n', "\r\n") } else { changed })
}

/// The draft as it would stand at the end of a `[[camera]]`.
pub fn to_paste(draft: &Draft, thermal: bool) -> String {
    // A camera without a `rule` key has the default rule.
    let bare = Draft { rules: vec![Rule::starting_point(Kind::Motion)], ..Draft::default() };
    let text = rewrite("[[camera]]\n", 0, [&bare, draft], thermal).expect("the text is a camera");
    text.trim_start_matches("[[camera]]").trim_start().to_owned()
}

/// For each of `after`, the one of `before` that it carries on: that of the same name, or else
/// one that has gone and is `alike`, which makes it a change of name.
fn ancestors<T>(
    before: &[T],
    after: &[T],
    same: impl Fn(&T, &T) -> bool,
    alike: impl Fn(&T, &T) -> bool,
) -> Vec<Option<usize>> {
    let mut found = vec![None; after.len()];
    let mut free: Vec<usize> = (0..before.len()).collect();
    for matches in [&same as &dyn Fn(&T, &T) -> bool, &alike] {
        for (new, found) in after.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
            let at = free.iter().position(|&old| matches(&before[old], new));
            *found = at.map(|at| free.remove(at));
        }
    }
    found
}

fn write_shapes(
    camera: &mut dyn TableLike,
    key: &str,
    before: &[Shape],
    after: &[Shape],
) -> Option<()> {
    if before == after {
        return Some(());
    }
    if !camera.contains_key(key) {
        camera.insert(key, Table::new().into());
    }
    let table = camera.get_mut(key)?.as_table_like_mut()?;
    // A name is trimmed when it is read, so the keys are known by their order.
    let keys: Vec<String> = table.iter().map(|(key, _)| key.to_owned()).collect();
    let ancestors =
        ancestors(before, after, |a, b| a.name == b.name, |a, b| a.corners == b.corners);
    for (_, key) in keys.iter().enumerate().filter(|(at, _)| !ancestors.contains(&Some(*at))) {
        table.remove(key);
    }
    for (shape, ancestor) in after.iter().zip(ancestors) {
        let mut key = &shape.name;
        match ancestor {
            Some(old) if before[old].name == shape.name => key = keys.get(old)?,
            Some(old) => rename(table, keys.get(old)?, key),
            None => {}
        }
        if ancestor.is_none_or(|old| before[old].corners != shape.corners) {
            set(
                table,
                key,
                Array::from_iter(shape.corners.iter().map(|&it| Array::from_iter(it))).into(),
            );
        }
    }
    Some(())
}

/// Returns the rules that were removed.
fn write_rules(
    camera: &mut dyn TableLike,
    before: &[Rule],
    after: &[Rule],
    thermal: bool,
) -> Option<Vec<Item>> {
    let written = camera.get("rule").cloned().unwrap_or_default();
    let mut old: Vec<Item> = match &written {
        Item::None => Vec::new(),
        Item::ArrayOfTables(tables) => tables.iter().cloned().map(Item::Table).collect(),
        Item::Value(Value::Array(tables)) => tables.iter().cloned().map(Item::Value).collect(),
        single => vec![single.clone()],
    };
    let before = before.get(..old.len())?;
    let ancestors = ancestors(
        before,
        after,
        |a, b| (&a.name, a.kind) == (&b.name, b.kind),
        |a, b| *b == Rule { name: b.name.clone(), zone: b.zone.clone(), ..a.clone() },
    );
    let mut new = Vec::new();
    for (rule, ancestor) in after.iter().zip(ancestors) {
        let mut item = ancestor.map_or(Table::new().into(), |at| std::mem::take(&mut old[at]));
        write_rule(item.as_table_like_mut()?, ancestor.map(|at| &before[at]), rule, thermal);
        new.push(item);
    }

    match written {
        Item::Value(Value::Array(mut array)) if !array.is_empty() => {
            array.clear();
            for item in new {
                array.push_formatted(item.into_value().ok()?);
            }
            set(camera, "rule", array.into());
        }
        _ => {
            camera.remove("rule");
            let none = || Value::Array(Default::default()).into();
            camera.insert("rule", if new.is_empty() { none() } else { in_order(new)?.into() });
        }
    }
    Some(old)
}

/// Tables are printed by their old places in the file, which are dealt out again here.
fn in_order(items: Vec<Item>) -> Option<ArrayOfTables> {
    let mut tables: ArrayOfTables =
        items.into_iter().map(|item| item.into_table().ok()).collect::<Option<_>>()?;
    let mut places: Vec<_> = tables.iter().filter_map(Table::position).collect();
    places.sort_unstable();
    for (table, place) in tables.iter_mut().filter(|it| it.position().is_some()).zip(places) {
        table.set_position(Some(place));
    }
    Some(tables)
}

fn write_rule(table: &mut dyn TableLike, before: Option<&Rule>, after: &Rule, thermal: bool) {
    let start = Rule::starting_point(after.kind);
    let known = before.unwrap_or(&start);
    if known.limit != after.limit {
        rename(table, known.limit_key(), after.limit_key());
    }
    let pairs = known.spelled(thermal).into_iter().zip(after.spelled(thermal));
    for ((old_key, old), (key, new)) in pairs {
        // Only a motion rule starts from defaults alone. The others' keys are guesses.
        let is_guess = before.is_none() && after.kind != Kind::Motion;
        let needed = match key {
            "name" | "kind" => before.is_none(),
            "range" => is_guess || !after.keys.contains_key("hue"),
            "above" | "below" => is_guess || key != old_key,
            // Its default depends on `at_least`.
            "hold" => after.keys.contains_key("at_least"),
            _ => is_guess && after.keys.contains_key(key),
        };
        let changed = old != new;
        match new.as_ref().and_then(to_toml) {
            Some(value) if changed || (needed && !table.contains_key(key)) => {
                set(table, key, value)
            }
            None if changed => _ = table.remove(key),
            _ => {}
        }
    }
}

/// The only way in for text. It doubles each dollar, so that none can open a `${VARIABLE}`.
fn to_toml(value: &serde_json::Value) -> Option<Value> {
    match value.as_str() {
        Some(text) => Some(text.replace('$', "$$").into()),
        None if value[0].is_string() => value.as_array()?.iter().map(to_toml).collect(),
        None => value.serialize(toml_edit::ser::ValueSerializer::new()).ok(),
    }
}

/// Keeps the comments above and beside the key.
fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => _ = table.insert(key, value.into()),
    }
}

/// Keeps the key's place and its comments.
fn rename(table: &mut dyn TableLike, from: &str, to: &str) {
    let entries = table.iter().filter_map(|(key, _)| table.get_key_value(key));
    let entries: Vec<(Key, Item)> = entries.map(|(key, it)| (key.clone(), it.clone())).collect();
    table.clear();
    for (mut key, item) in entries {
        if key.get() == from {
            key = Key::new(to).with_leaf_decor(key.leaf_decor().clone());
        }
        table.entry_format(&key).or_insert(item);
    }
}

/// The comment right above a removed rule goes with it. Those that a blank line parts from it are
/// about something else, and move to whatever comes next.
fn keep_loose_comments(document: &mut DocumentMut, removed: &Item) {
    let Some((table, place)) = removed.as_table().and_then(|it| Some((it, it.position()?))) else {
        return;
    };
    let Some((loose, _)) = above(table).rsplit_once("\n\n") else { return };
    match table_after(document, place) {
        Some(next) => {
            let comments = format!("{loose}\n{}", above(next));
            next.decor_mut().set_prefix(comments);
        }
        None => {
            let trailing = document.trailing().as_str().unwrap_or_default();
            document.set_trailing(format!("{loose}\n{trailing}"));
        }
    }
}

fn above(table: &Table) -> &str {
    table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default()
}

/// The first table within `parent` that stands after `place` in the file.
fn table_after(parent: &mut Table, place: isize) -> Option<&mut Table> {
    let children = parent.iter_mut().flat_map(|(_, item)| match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
        _ => Vec::new(),
    });
    let later = children.filter_map(|table| match table.position() > Some(place) {
        true => Some(table),
        false => table_after(table, place),
    });
    later.min_by_key(|table| table.position())
}
