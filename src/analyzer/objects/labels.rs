//! The words for objects: a model's own, and the groups that stand for several.

use crate::schema::names;

/// What a track is called that no model has seen.
pub const MOTION: &str = "motion";

const GROUPS: [(&str, &[&str]); 3] = [
    ("person", &["person"]),
    ("vehicle", &["car", "motorcycle", "bus", "truck"]),
    (
        "animal",
        &["bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"],
    ),
];

/// The categories of the COCO data set, by their numbers. It never used the empty ones.
const COCO: &str = ",person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,\
    fire hydrant,,stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,\
    giraffe,,backpack,umbrella,,,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,\
    baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,,wine glass,cup,fork,\
    knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,\
    couch,potted plant,bed,,dining table,,,toilet,,tv,laptop,mouse,remote,keyboard,cell phone,\
    microwave,oven,toaster,sink,refrigerator,,book,clock,vase,scissors,teddy bear,hair drier,\
    toothbrush";

/// COCO's 80 classes, or with `gaps` its 91 numbers.
pub fn coco(gaps: bool) -> Vec<String> {
    COCO.split(',').filter(|name| gaps || !name.is_empty()).map(str::to_owned).collect()
}

/// The group that `class` is in, or else the class itself. A track stays within one.
pub fn group(class: &str) -> &str {
    GROUPS.iter().find(|(_, classes)| classes.contains(&class)).map_or(class, |(group, _)| group)
}

pub fn is_group(word: &str) -> bool {
    GROUPS.iter().any(|(group, _)| *group == word)
}

/// The first of a rule's `labels` that stands for `class`. Without labels, a rule is for motion.
pub fn label_for<'a>(labels: &'a [String], class: Option<&str>) -> Option<&'a str> {
    let Some(class) = class else { return labels.is_empty().then_some(MOTION) };
    labels.iter().map(String::as_str).find(|&label| label == class || label == group(class))
}

/// Why a model with these `classes` can never find `label`.
pub fn unknown(label: &str, classes: &[String]) -> Option<String> {
    let named = || classes.iter().map(String::as_str).filter(|class| !class.is_empty());
    let mut known: Vec<&str> = Vec::new();
    for word in named().map(group).filter(|it| is_group(it)).chain(named()) {
        known.extend((!known.contains(&word)).then_some(word));
    }
    (!known.contains(&label)).then(|| {
        format!(
            "the model has no label {}; {}",
            names::quoted(label),
            names::suggest(label, &known)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coco_has_its_classes_at_their_numbers() {
        let (dense, sparse) = (coco(false), coco(true));
        assert_eq!((dense.len(), sparse.len()), (80, 91));
        assert_eq!([&dense[2], &dense[15], &sparse[3], &sparse[17]], ["car", "cat", "car", "cat"]);
        assert!(GROUPS.iter().flat_map(|it| it.1).all(|class| dense.iter().any(|it| it == class)));
    }

    #[test]
    fn a_label_is_the_word_that_the_rule_asked_for() {
        let labels = ["cat".to_owned(), "vehicle".to_owned()];
        let found = [Some("bus"), Some("cat"), Some("dog"), None].map(|it| label_for(&labels, it));
        assert_eq!(found, [Some("vehicle"), Some("cat"), None, None]);
        assert_eq!([None, Some("cat")].map(|it| label_for(&[], it)), [Some(MOTION), None]);
    }

    #[test]
    fn a_group_is_known_only_to_a_model_that_has_one_of_its_classes() {
        assert_eq!(unknown("vehicle", &coco(true)), None);
        assert!(unknown("persn", &coco(false)).unwrap().ends_with("did you mean `person`?"));
        assert!(unknown("animal", &["parcel".to_owned()]).unwrap().ends_with("one of: parcel"));
    }
}
