//! Changes to texts of many layouts.

use serde_json::json;

use super::*;

fn path(words: &str) -> Vec<Segment> {
    words.split(' ').map(|word| word.parse().map_or_else(|_| word.into(), Segment::Index)).collect()
}

fn changed(text: &str, change: impl FnOnce(&mut Changes)) -> String {
    let mut changes = Changes::default();
    change(&mut changes);
    changes.apply(text).unwrap()
}

fn table(key: &str) -> Vec<Table> {
    vec![vec![(key.to_owned(), Toml::plain(&json!(1)))]]
}

#[test]
fn a_new_key_takes_the_form_of_its_neighbours() {
    for (before, after) in [
        ("[t]\n  a = 1 # one\n# b = 2\n", "[t]\n  a = 1 # one\n  x = 9\n# b = 2\n"),
        ("[t] # empty", "[t] # empty\nx = 9"),
        ("t.a = 1\nb = 2\n", "t.a = 1\nt.x = 9\nb = 2\n"),
        ("t = { a = 1 }\n", "t = { a = 1, x = 9 }\n"),
        ("t = {}\n", "t = {x = 9}\n"),
        ("# Top.\r\n[u]\r\n", "# Top.\r\n[u]\r\n\r\n[t]\r\nx = 9\r\n"),
        ("", "[t]\nx = 9\n"),
    ] {
        assert_eq!(changed(before, |it| it.set(path("t x"), Toml::plain(&json!(9)))), after);
    }
    let top = changed("# Top.\n\n[u]\n", |it| it.set(path("x"), Toml::plain(&json!(9))));
    assert_eq!(top, "# Top.\n\nx = 9\n\n[u]\n");
}

#[test]
fn a_new_table_follows_the_disabled_keys_of_its_owner_and_no_heading() {
    for (before, after) in [
        ("[[c]]\na = 1\n# fps = 5\n", "[[c]]\na = 1\n# fps = 5\n@"),
        ("[[c]]\na = 1\n# fps = 5\n# Page.\n[h]\n", "[[c]]\na = 1\n# fps = 5\n@# Page.\n[h]\n"),
        (
            "[[c]]\n\n# Slower:\n# fps = 5\n\n# --- Outputs ---\n\n[h]\n",
            "[[c]]\n\n# Slower:\n# fps = 5\n@\n# --- Outputs ---\n\n[h]\n",
        ),
        ("[[c]]\n# Later.\nr = [] # none\nb = 2\n", "[[c]]\n# Later.\n# none\nb = 2\n@"),
        ("[c]\n[c.r] # only\ny = 2\n", "[c]\n[[c.r]] # only\ny = 2\n@"),
    ] {
        let found = changed(before, |it| it.append_tables(path("c 0 r"), table("x")));
        assert_eq!(found, after.replace('@', "\n[[c.r]]\nx = 1\n"));
    }
    for (before, after) in [
        ("c = [{ a = 1 }]", "c = [{ a = 1, r = [{ x = 1 }] }]"),
        ("[[c]]\nr = { y = 2 }", "[[c]]\nr = [{ y = 2 }, { x = 1 }]"),
        ("[[c]]\nr.y = 2", "[[c]]\nr = [{ y = 2 }, { x = 1 }]"),
        ("[[c]]\nr = [\n  { y = 2 } # y\n]", "[[c]]\nr = [\n  { y = 2 }, # y\n  { x = 1 }\n]"),
    ] {
        assert_eq!(changed(before, |it| it.append_tables(path("c 0 r"), table("x"))), after);
    }
}

#[test]
fn a_removed_table_takes_its_own_comments_and_leaves_headings() {
    let text =
        "[[c]]\n# fps = 5\n# --- Rules ---\n# Mine.\n[[c.r]]\na = 1\n# b = 2\n\n# Loose.\n\n[h]\n";
    let found = changed(text, |it| it.remove_table(path("c 0 r 0")));
    assert_eq!(found, "[[c]]\n# fps = 5\n# --- Rules ---\n# Loose.\n\n[h]\n");
    let text = "# The file.\n[[c]]\n[c.z]\na = 1\n\n[[c]]\nb = '''\n# text'''\n[[c]]\n";
    let found =
        changed(text, |it| ["c 0", "c 2"].into_iter().for_each(|c| it.remove_table(path(c))));
    assert_eq!(found, "# The file.\n[[c]]\nb = '''\n# text'''\n");
}

#[test]
fn an_item_that_shares_a_line_with_a_bracket_takes_its_comments() {
    let text = "r = [ { a = 1 }, # first\n  # Second.\n  { b = 2 } ] # all\n";
    let without = |item| changed(text, |it| it.remove_table(path(item)));
    assert_eq!(without("r 0"), "r = [\n  # Second.\n  { b = 2 } ] # all\n");
    assert_eq!(without("r 1"), "r = [ { a = 1 } # first\n ] # all\n");
}

#[test]
fn the_items_of_an_array_keep_their_spelling_and_comments() {
    let text = "z = [\n  [0, 0], # post\n  # The wall.\n  [1, 0.50],\n  [1, 1] # gate\n]\n";
    let old = json!([[0.0, 0.0], [1.0, 0.5], [1.0, 1.0]]);
    let update = |new| changed(text, |it| it.update(path("z"), old.clone(), new));
    assert_eq!(
        update(json!([[0.0, 0.0], [0.5, 0.5], [1.0, 1.0]])),
        text.replace("[1, 0.", "[0.5, 0.")
    );
    assert_eq!(
        update(json!([[0.0, 0.0], [0.2, 0.2], [1.0, 0.5], [1.0, 1.0]])),
        text.replace("post\n", "post\n  [0.2, 0.2],\n")
    );
    assert_eq!(
        update(json!([[0.0, 0.0], [1.0, 1.0]])),
        "z = [\n  [0, 0], # post\n  [1, 1] # gate\n]\n"
    );
    for (new, after) in [
        (json!(["b"]), "l = ['b']"),
        (json!(["a"]), "l = ['a']"),
        (json!(["x", "a", "b", "y"]), "l = [\"x\", 'a', 'b', \"y\"]"),
    ] {
        assert_eq!(
            changed("l = ['a', 'b']", |it| it.update(path("l"), json!(["a", "b"]), new)),
            after
        );
    }
}

#[test]
fn extracted_tables_stand_anywhere_and_show_no_disabled_password() {
    let text = "[[c]]\nz.a = '${A}'\nr = [{ y = 2 }]\n# Mine.\n[c.m]\nb = 1\n# password = 'old'\n";
    let found = extract(text, &["c 0 z", "c 0 m", "c 0 l", "c 0 r"].map(path)).unwrap();
    assert_eq!(found, "[c.z]\na = '${A}'\n\n# Mine.\n[c.m]\nb = 1\n\n[[c.r]]\ny = 2\n");
}

#[test]
fn extracted_keys_and_items_keep_their_comments() {
    let text =
        "[[c]]\n# Above.\nz.a = 1 # beside\n# All.\nr = [\n  # One.\n  { y = 2 }, # two\n]\n";
    let found = extract(text, &["c 0 z", "c 0 r"].map(path)).unwrap();
    assert_eq!(
        found,
        "[c.z]\n# Above.\na = 1 # beside\n\n# All.\n  # One.\n# two\n[[c.r]]\ny = 2\n"
    );
}

#[test]
fn the_corners_of_a_moved_shape_keep_their_comments() {
    let text = "z = [\n  [1, 1], # A\n  [2, 1], # B\n  [2, 2], # C\n  [1, 2], # D\n]\n";
    let old = json!([[1, 1], [2, 1], [2, 2], [1, 2]]);
    let update = |new| changed(text, |it| it.update(path("z"), old.clone(), new));
    let moved = text.replace("[2,", "[3,").replace("[1,", "[2,");
    assert_eq!(update(json!([[2, 1], [3, 1], [3, 2], [2, 2]])), moved);
    assert_eq!(
        update(json!([[2, 1], [7, 0], [3, 1], [3, 2], [2, 2]])),
        moved.replace("A\n", "A\n  [7, 0],\n")
    );
}

#[test]
fn a_removed_table_leaves_the_comment_of_a_disabled_one() {
    let text = "[[c]]\n[[c.r]]\na = 1\n# Off until spring.\n# [[c]]\n";
    let found = changed(text, |it| it.remove_table(path("c 0 r 0")));
    assert_eq!(found, "[[c]]\n# Off until spring.\n# [[c]]\n");
}
