//! What a preview takes from the rules that run. Its own background starts with its first picture,
//! so by itself it would take whoever is in view for the scenery, and their leaving for motion.

use crate::analyzer::outcome::{Layout, Measurement, Observation, Reading};
use crate::analyzer::rules::{Measure, Rule};
use crate::model::measurement::RuleMeasurement;
use crate::model::motion::{Scene, report_of_tile};
use crate::model::record::Kind;

/// The place of a running rule that has the background which `rule` would have.
fn with_background_of(rule: &Rule, running: &Observation) -> Option<usize> {
    let background = |rule: &Rule| match rule.measure {
        Measure::Motion(it) if !it.of_change => Some((it.sensitivity, it.absorb)),
        _ => None,
    };
    let (wanted, rules) = (background(rule)?, running.layout.camera.rules.iter().enumerate());
    let alike = rules.filter(|(_, other)| background(other) == Some(wanted));
    // Of the same zone if there is one, since its counts are exact, or else the largest.
    let size = |at: usize| running.layout.areas[at].iter().sum::<u32>();
    alike.max_by_key(|(at, other)| (other.zone == rule.zone, size(*at))).map(|(at, _)| at)
}

/// Gives the draft's rules the foreground and the tracks of the running ones. For another zone, the
/// counts are estimated tile by tile.
pub fn lend_measurements(measured: &mut Measurement, draft: &Layout, running: &Observation) {
    let (before, after) = (&running.layout.camera, &draft.camera);
    let has_all_tracks = (before.needs_model() || !after.needs_model())
        && (before.follows_patches() || !after.follows_patches());
    if measured.tracks.is_some() && running.tracks.is_some() && has_all_tracks {
        measured.tracks.clone_from(&running.tracks);
    }
    if draft.grid != running.layout.grid {
        return;
    }
    for ((rule, areas), measured) in after.rules.iter().zip(&draft.areas).zip(&mut measured.rules) {
        let (Some(at), RuleMeasurement::Motion { counts, scene, blocks, .. }) =
            (with_background_of(rule, running), measured)
        else {
            continue;
        };
        let Reading { counts: known, blocks: Some(verdicts), .. } = &running.readings[at] else {
            continue;
        };
        for (tile, (count, &area)) in counts.iter_mut().zip(areas).enumerate() {
            *count = match running.layout.areas[at][tile] {
                0 if report_of_tile(verdicts, draft.grid, tile).verdict().counts() => area,
                // Under a mask that the draft lacks, only the preview has looked.
                0 if before.masks != after.masks => *count,
                0 => 0,
                watched => known[tile] * area / watched,
            };
        }
        (*scene, *blocks) = (Scene::default(), verdicts.clone());
    }
}

/// A rule that the draft leaves as it is shows its real reading, timers and all.
pub fn lend_readings(tried: &mut Observation, running: &Observation) {
    let (before, after) = (&running.layout.camera, &tried.layout.camera);
    for (rule, reading) in after.rules.iter().zip(&mut tried.readings) {
        let is_same = |old: &Rule| {
            *rule == Rule { name: rule.name.clone(), zone: rule.zone.clone(), ..old.clone() }
                && before.zone_of(old).map(|it| &it.corners)
                    == after.zone_of(rule).map(|it| &it.corners)
                && before.masks == after.masks
                && (rule.measure.kind() != Kind::Crossing || before.lines == after.lines)
        };
        if let Some(at) = before.rules.iter().position(is_same) {
            *reading = Reading { rule: reading.rule.clone(), ..running.readings[at].clone() };
        }
    }
}

/// A word on the motion rules that have to learn a background of their own, while something is in view.
pub fn warnings(draft: &Layout, running: &Observation) -> Vec<String> {
    let is_busy =
        running.readings.iter().any(|it| it.kind == Kind::Motion && !it.active.is_empty());
    let learners = draft.camera.rules.iter().filter(|rule| {
        matches!(rule.measure, Measure::Motion(it) if !it.of_change)
            && with_background_of(rule, running).is_none()
    });
    let warning = |rule: &Rule| {
        format!(
            "rule \"{}\" is tried on a new background, which includes whatever stood still when it was changed",
            rule.name
        )
    };
    learners.filter(|_| is_busy).map(warning).collect()
}
