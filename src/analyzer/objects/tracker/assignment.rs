//! Pairs tracks with detections at the least total cost, by the Hungarian method.

/// For each of `rows`, its column if it has one. A pair is worth making if its cost is negative.
pub fn assign(
    rows: usize,
    columns: usize,
    cost: impl Fn(usize, usize) -> f32,
) -> Vec<Option<usize>> {
    // Spare columns cost nothing, so that a row may stay alone.
    let width = columns.max(rows);
    let table: Vec<Vec<f32>> = (0..rows)
        .map(|row| {
            (0..width).map(|at| if at < columns { cost(row, at).min(0.0) } else { 0.0 }).collect()
        })
        .collect();
    let (mut row_price, mut column_price) = (vec![0.0; rows], vec![0.0; width + 1]);
    // The last column is where each search starts.
    let mut owner: Vec<Option<usize>> = vec![None; width + 1];
    for row in 0..rows {
        let (mut distance, mut before) = (vec![f32::INFINITY; width], vec![width; width]);
        let (mut visited, mut column) = (vec![false; width + 1], width);
        owner[column] = Some(row);
        while let Some(from) = owner[column] {
            visited[column] = true;
            let mut nearest = (f32::INFINITY, width);
            for to in (0..width).filter(|&to| !visited[to]) {
                let reduced = table[from][to] - row_price[from] - column_price[to];
                if reduced < distance[to] {
                    (distance[to], before[to]) = (reduced, column);
                }
                if distance[to] < nearest.0 {
                    nearest = (distance[to], to);
                }
            }
            for at in 0..=width {
                match owner[at].filter(|_| visited[at]) {
                    Some(owner) => {
                        row_price[owner] += nearest.0;
                        column_price[at] -= nearest.0;
                    }
                    None => distance[at] -= nearest.0,
                }
            }
            column = nearest.1;
        }
        while column != width {
            owner[column] = owner[before[column]];
            column = before[column];
        }
    }
    let own = |row: usize| (0..columns).find(|&at| owner[at] == Some(row) && table[row][at] < 0.0);
    (0..rows).map(own).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn least(table: &[Vec<f32>], taken: u32) -> f32 {
        let Some((row, rest)) = table.split_first() else { return 0.0 };
        let free = (0..row.len()).filter(|at| taken >> at & 1 == 0);
        free.map(|at| row[at] + least(rest, taken | 1 << at)).fold(least(rest, taken), f32::min)
    }

    #[test]
    fn the_total_cost_is_the_least_of_all_pairings() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let (rows, columns) = (random.usize(..6), random.usize(..6));
            let row = |_| Vec::from_iter((0..columns).map(|_| f32::from(random.i8(-9..5))));
            let table = Vec::from_iter((0..rows).map(row));
            let pairs = assign(rows, columns, |row, column| table[row][column]);
            let total: f32 = table.iter().zip(pairs).filter_map(|(row, at)| Some(row[at?])).sum();
            assert_eq!(total, least(&table, 0), "{table:?}");
        }
    }
}
