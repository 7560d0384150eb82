//! Reads `[camera.zones]` and `[camera.masks]`.

use super::document::{Field, Table};
use super::{limits, names, values};
use crate::model::error::Error;
use crate::model::zone::Zone;

pub fn read(camera: &Table, key: &str) -> Result<Vec<Zone>, Error> {
    let Some(table) = camera.table(key)? else { return Ok(Vec::new()) };
    let fields = table.fields();
    if let Some(extra) = fields.get(limits::ZONES) {
        let (count, limit) = (fields.len(), limits::ZONES);
        return Err(extra.error(format!("there are {count} {key}, and the limit is {limit}")));
    }
    let mut zones: Vec<Zone> = Vec::new();
    for field in fields {
        let name = names::name(field.key).map_err(|cause| field.error(cause))?;
        if zones.iter().any(|zone| zone.name == name) {
            return Err(field.error("this name is used twice"));
        }
        zones.push(Zone { name, corners: polygon(&field)? });
    }
    Ok(zones)
}

fn polygon(field: &Field) -> Result<Vec<[f64; 2]>, Error> {
    let corners = match field.items() {
        Some(points) => points.iter().map(point).collect::<Result<_, _>>()?,
        None if field.table().is_ok() => return Err(field.error("expected points: [[x, y], …]")),
        None => field.parse(flat_list)?,
    };
    let (count, limit) = (corners.len(), limits::POINTS);
    if count > limit {
        Err(field.error(format!("there are {count} points, and the limit is {limit}")))
    } else if count < 3 {
        Err(field.error("a polygon needs at least 3 points"))
    } else if is_flat(&corners) {
        Err(field.error("the points lie on one line, so they enclose nothing"))
    } else {
        Ok(corners)
    }
}

fn point(field: &Field) -> Result<[f64; 2], Error> {
    match field.items().as_deref() {
        Some([x, y]) => Ok([x.parse(coordinate)?, y.parse(coordinate)?]),
        _ => Err(field.error("expected each point as [x, y]")),
    }
}

/// Frigate's form: `x1,y1,x2,y2,…`.
fn flat_list(text: &str) -> Result<Vec<[f64; 2]>, String> {
    let numbers = text.trim_end_matches(',').split(',').map(coordinate);
    let numbers = numbers.collect::<Result<Vec<_>, _>>()?;
    match numbers.as_chunks() {
        (corners, []) => Ok(corners.to_vec()),
        _ => Err("the last point has an x and no y".into()),
    }
}

fn coordinate(text: &str) -> Result<f64, String> {
    let cause = "coordinates run from 0 to 1; divide pixels by the picture's width and height";
    Some(values::number(text)?).filter(|n| (0.0..=1.0).contains(n)).ok_or_else(|| cause.into())
}

fn is_flat(corners: &[[f64; 2]]) -> bool {
    let [x, y] = corners[0];
    let Some([ax, ay]) = corners.iter().find(|&&corner| corner != [x, y]) else { return true };
    corners.iter().all(|[bx, by]| ((ax - x) * (by - y) - (ay - y) * (bx - x)).abs() < 1e-12)
}
