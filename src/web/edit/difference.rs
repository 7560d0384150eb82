//! The changes that take a camera's table from one draft to another. Only values that differ are
//! written, so that comments, variables and the user's own spelling stay.

use serde_json::{Value, json};

use super::draft::{Draft, Id, Rule, Shape};
use super::tables;
use crate::analyzer::rules::units::split_unit;
use crate::config::text::{self, Changes, Table, Toml, join};
use crate::model::record::Kind;
use crate::schema::{Segment, values};

/// A camera's table, which holds `before`, and what it is to hold.
pub struct Difference<'a> {
    pub path: Vec<Segment>,
    pub typed: &'a Value,
    pub before: &'a Draft,
    pub after: &'a Draft,
}

impl Difference<'_> {
    /// `text` with these changes, and with those that are in `changes` already.
    pub fn apply(&self, mut changes: Changes, text: &str) -> Option<String> {
        let (before, after) = (self.before, self.after);
        self.write_shapes(&mut changes, "zones", &before.zones, &after.zones)?;
        self.write_shapes(&mut changes, "masks", &before.masks, &after.masks)?;
        self.write_shapes(&mut changes, "lines", &before.lines, &after.lines)?;
        self.write_rules(&mut changes);
        let text = changes.apply(text)?;
        // A camera without the key has the default rule.
        let is_inline = || text::has(&text, &join(&self.path, "rule"));
        if !after.rules.is_empty() || before.rules.is_empty() || is_inline() {
            return Some(text);
        }
        let mut changes = Changes::default();
        changes.add(join(&self.path, "rule"), Toml::plain(&json!([])));
        changes.apply(&text)
    }

    /// For each of the rules afterwards, which one it was.
    pub fn rule_origins(&self) -> Vec<Option<usize>> {
        self.origins(&self.before.rules, &self.after.rules, |rule| (rule.id, &rule.name))
    }

    /// A client that knows no ids is left with names. Of two copies with one id, the one that kept
    /// its name is the original.
    fn origins<T>(
        &self,
        before: &[T],
        after: &[T],
        identify: fn(&T) -> (Id, &String),
    ) -> Vec<Option<usize>> {
        let Draft { zones, masks, lines, rules } = self.after;
        let shapes = [zones, masks, lines].into_iter().flatten().map(|shape| shape.id);
        let has_no_ids = shapes.chain(rules.iter().map(|rule| rule.id)).all(|id| id.is_unstated());
        let (mut origins, mut is_taken) = (vec![None; after.len()], vec![false; before.len()]);
        for must_keep_name in [true, false] {
            for (item, origin) in after.iter().zip(&mut origins).filter(|(_, it)| it.is_none()) {
                let (id, name) = identify(item);
                let has_name = |old: &T| identify(old).1 == name;
                let at = match id {
                    Id::At(at) => {
                        before.get(at).filter(|it| !must_keep_name || has_name(it)).map(|_| at)
                    }
                    _ => before.iter().position(has_name).filter(|_| has_no_ids),
                };
                *origin = at.filter(|&at| !std::mem::replace(&mut is_taken[at], true));
            }
        }
        origins
    }

    fn write_shapes(
        &self,
        changes: &mut Changes,
        key: &str,
        before: &[Shape],
        after: &[Shape],
    ) -> Option<()> {
        let table = join(&self.path, key);
        // A name is trimmed when it is read, so the keys are known by their order.
        let typed = Vec::from_iter(self.typed[key].as_object().into_iter().flatten());
        let origins = self.origins(before, after, |shape| (shape.id, &shape.name));
        for (_, (key, _)) in
            typed.iter().enumerate().filter(|(at, _)| !origins.contains(&Some(*at)))
        {
            changes.remove(join(&table, key.as_str()));
        }
        for (shape, origin) in after.iter().zip(origins) {
            let Some(at) = origin else {
                changes.add(join(&table, &*shape.name), Toml::plain(&json!(shape.corners)));
                continue;
            };
            let (old, (key, typed)) = (&before[at], typed.get(at)?);
            let path = join(&table, key.as_str());
            if old.name != shape.name {
                changes.rename(path.clone(), &shape.name);
            }
            if old.corners != shape.corners && typed.is_string() {
                let flat = Vec::from_iter(shape.corners.as_flattened().iter().map(f64::to_string));
                changes.set(path, Toml::plain(&flat.join(",").into()));
            } else if old.corners != shape.corners {
                changes.update(path, json!(old.corners), json!(shape.corners));
            }
        }
        Some(())
    }

    fn write_rules(&self, changes: &mut Changes) {
        let (list, typed) = (join(&self.path, "rule"), tables(&self.typed["rule"]));
        let (before, after) = (&self.before.rules, &self.after.rules);
        if before.iter().map(Rule::spelled).eq(after.iter().map(Rule::spelled))
            && self.typed["rule"].is_null()
        {
            return;
        }
        // The default rule has no table yet.
        let origins = self.rule_origins().into_iter().map(|it| it.filter(|&at| at < typed.len()));
        let origins = Vec::from_iter(origins);
        let (kept, removed): (Vec<_>, Vec<_>) =
            (0..typed.len()).partition(|&at| origins.contains(&Some(at)));
        let (mut added, mut order) = (Vec::new(), Vec::new());
        for (rule, origin) in after.iter().zip(origins) {
            order.push(
                kept.iter().position(|&at| Some(at) == origin).unwrap_or(kept.len() + added.len()),
            );
            match origin {
                Some(at) => write_rule(changes, &join(&list, at), typed[at], &before[at], rule),
                None => added.push(new_rule(rule)),
            }
        }
        removed.into_iter().for_each(|at| changes.remove_table(join(&list, at)));
        changes.append_tables(list.clone(), added);
        changes.reorder(list, order);
    }
}

fn value_of(rule: &Rule, key: &str) -> Option<Value> {
    rule.spelled().into_iter().find(|(own, _)| *own == key)?.1
}

/// Whether a new table has to spell out `key`, or would mean `value` without it.
fn is_needed(rule: &Rule, key: &str, value: &Value) -> bool {
    let has_colour = ["hue", "saturation"].iter().any(|key| rule.keys.contains_key(*key));
    match key {
        "name" | "kind" => true,
        "range" => !has_colour || value != "0..255",
        "hold" if rule.kind == Kind::Object => {
            let is_crowd = rule.keys.get("at_least").and_then(Value::as_f64) > Some(1.0);
            rule.hold != Some(is_crowd.into())
        }
        // Only a motion rule starts from defaults alone. The others' keys are guesses.
        _ if rule.kind != Kind::Motion
            && (key == rule.limit_key() || rule.keys.contains_key(key)) =>
        {
            true
        }
        _ => value_of(&Rule::starting_point(rule.kind), key).as_ref() != Some(value),
    }
}

fn new_rule(rule: &Rule) -> Table {
    let keys = rule.spelled().into_iter().filter_map(|(key, value)| {
        let value = value.filter(|value| is_needed(rule, key, value))?;
        Some((key.to_owned(), Toml::plain(&value)))
    });
    keys.collect()
}

fn write_rule(changes: &mut Changes, path: &[Segment], typed: &Value, before: &Rule, after: &Rule) {
    let (spelled, is_typed) = (after.spelled(), |key: &str| !typed[key].is_null());
    for (key, _) in before.spelled() {
        if key != before.limit_key() && spelled.iter().all(|(own, _)| *own != key) {
            changes.remove(join(path, key));
        }
    }
    for (key, new) in spelled {
        let old_key = if key == after.limit_key() { before.limit_key() } else { key };
        let (old, place) = (value_of(before, old_key), join(path, old_key));
        let Some(new) = new else {
            old.inspect(|_| changes.remove(place));
            continue;
        };
        if !is_typed(old_key) {
            // Another key's change may have changed this one's default.
            let has_new_default = before.kind != after.kind
                || key != old_key
                || is_needed(after, key, &new) && !is_needed(before, key, &new);
            if old.as_ref() != Some(&new) || has_new_default && is_needed(after, key, &new) {
                changes.set(join(path, key), Toml::plain(&new));
            }
            continue;
        }
        if key != old_key {
            changes.rename(place.clone(), key);
        }
        match (old, changed_ends(&typed[key], key, before, after)) {
            (Some(old), _) if old == new => {}
            (_, Some(range)) => changes.set(place, Toml::template(&range)),
            (old, None) => changes.update(place, old.unwrap_or_default(), new),
        }
    }
}

/// A range as it is typed, but for the numbers that have changed. An open end stays open.
fn changed_ends(typed: &Value, key: &str, before: &Rule, after: &Rule) -> Option<String> {
    let ends =
        |rule: &Rule| serde_json::from_value::<[Option<f64>; 2]>(rule.keys.get(key)?.clone()).ok();
    let (old, new) = (ends(before)?, ends(after).filter(|_| before.unit == after.unit)?);
    let typed = typed.as_str()?;
    let (low, high) = values::ends(typed, "").ok()?;
    // Degrees behind a variable are shown in °C, whatever unit the text has.
    let is_plain = !typed.contains('$') || after.unit.is_none();
    let end = |typed: &str, at: usize| {
        let unit = typed[split_unit(typed).0.len()..].trim_start();
        match new[at] {
            _ if old[at] == new[at] => typed.to_owned(),
            Some(number) => format!("{number} {unit}").trim_end().to_owned(),
            None => unit.to_owned(),
        }
    };
    is_plain.then(|| format!("{}..{}", end(low, 0), end(high, 1)))
}
