//! Boxes around groups of tiles that touch at an edge or a corner.

use crate::analyzer::rules::kind::rounded;
use crate::model::geometry::Grid;

/// Rain or noise can hit thousands of separate tiles, and a record has to stay small.
const MOST_BOXES: usize = 32;

/// `[x, y, width, height]` from 0 to 1, the group with the most tiles first.
pub fn around(grid: Grid, tiles: &[u32]) -> Vec<[f64; 4]> {
    let (columns, rows) = (grid.columns(), grid.rows());
    let mut unvisited = vec![false; grid.tiles()];
    for &tile in tiles {
        unvisited[tile as usize] = true;
    }
    let mut groups = Vec::new();
    let mut frontier = Vec::new();
    for &seed in tiles {
        let mut visit = |tile: u32| std::mem::take(&mut unvisited[tile as usize]);
        if !visit(seed) {
            continue;
        }
        let (mut members, mut left, mut top, mut right, mut bottom) = (0, columns, rows, 0, 0);
        frontier.push(seed);
        while let Some(tile) = frontier.pop() {
            let (column, row) = (tile % columns, tile / columns);
            members += 1;
            (left, top) = (left.min(column), top.min(row));
            (right, bottom) = (right.max(column + 1), bottom.max(row + 1));
            for y in row.saturating_sub(1)..rows.min(row + 2) {
                let beside = column.saturating_sub(1)..columns.min(column + 2);
                frontier.extend(beside.map(|x| y * columns + x).filter(|&tile| visit(tile)));
            }
        }
        groups.push((members, [left, top, right, bottom]));
    }
    groups.sort_by_key(|&(members, _)| std::cmp::Reverse(members));
    groups.into_iter().take(MOST_BOXES).map(|(_, edges)| fractions(grid, edges)).collect()
}

fn fractions(grid: Grid, [left, top, right, bottom]: [u32; 4]) -> [f64; 4] {
    let edge =
        |tiles: u32, side: u32| rounded(f64::from(side.min(tiles * grid.tile)) / f64::from(side));
    let (x, y) = (edge(left, grid.size.width), edge(top, grid.size.height));
    [x, y, rounded(edge(right, grid.size.width) - x), rounded(edge(bottom, grid.size.height) - y)]
}
