//! Rewrites an ONNX graph to take batches of a given size. Most are exported for one picture.
//!
//! The numbers are those of the fields in `onnx.proto`.

const GRAPH: u64 = 7;
const NODE: u64 = 1;
const INITIALIZER: u64 = 5;
const INPUT: u64 = 11;
const OUTPUT: u64 = 12;
const VALUE_INFO: u64 = 13;
const RAW_DATA: u64 = 9;
/// From an input or output to its shape.
const SHAPE: [u64; 3] = [2, 1, 2];

/// A field of a protocol buffer: its key, and its bytes without their length.
type Field<'a> = (u64, &'a [u8]);

const VARINT: u64 = 0;
const BYTES: u64 = 2;

/// `None` if the graph cannot be read. Whether the result runs shows only when it is tried.
pub fn with_batch_size(model: &[u8], batch: usize) -> Option<Vec<u8>> {
    edit(model, &[GRAPH], &|graph| {
        let reshapes =
            all(graph, NODE)?.into_iter().filter(|node| first(node, 4) == Some(b"Reshape"));
        let shapes: Vec<&[u8]> =
            reshapes.filter_map(|node| all(node, 1)?.get(1).copied()).collect();
        let weights: Vec<_> = all(graph, INITIALIZER)?.into_iter().map(|it| first(it, 8)).collect();
        let mut out = Vec::new();
        for (key, body) in fields(graph)? {
            let changed = match key >> 3 {
                // The shapes within the graph are worked out again.
                VALUE_INFO => continue,
                OUTPUT => edit(body, &SHAPE, &|shape| with_first_dimension(shape, batch))?,
                INPUT if !weights.contains(&first(body, 1)) => {
                    edit(body, &SHAPE, &|shape| with_first_dimension(shape, batch))?
                }
                INITIALIZER if first(body, 8).is_some_and(|name| shapes.contains(&name)) => {
                    edit(body, &[RAW_DATA], &|shape| {
                        let rest = shape.strip_prefix(&1_i64.to_le_bytes());
                        // A zero keeps that dimension of what is reshaped.
                        Some(rest.map_or(shape.to_vec(), |rest| [&[0; 8], rest].concat()))
                    })?
                }
                _ => body.to_vec(),
            };
            put(&mut out, (key, &changed));
        }
        Some(out)
    })
}

fn with_first_dimension(shape: &[u8], length: usize) -> Option<Vec<u8>> {
    let (mut dimension, mut out) = (vec![1 << 3], Vec::new());
    put_varint(&mut dimension, length as u64);
    for (index, (key, body)) in fields(shape)?.into_iter().enumerate() {
        put(&mut out, (key, if index == 0 { &dimension } else { body }));
    }
    Some(out)
}

/// `message` with `change` applied to each field at `path`.
fn edit(
    message: &[u8],
    path: &[u64],
    change: &dyn Fn(&[u8]) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let Some((number, rest)) = path.split_first() else { return change(message) };
    let mut out = Vec::new();
    for (key, body) in fields(message)? {
        match key == number << 3 | BYTES {
            true => put(&mut out, (key, &edit(body, rest, change)?)),
            false => put(&mut out, (key, body)),
        }
    }
    Some(out)
}

fn all(message: &[u8], number: u64) -> Option<Vec<&[u8]>> {
    Some(fields(message)?.into_iter().filter(|it| it.0 >> 3 == number).map(|it| it.1).collect())
}

fn first(message: &[u8], number: u64) -> Option<&[u8]> {
    all(message, number)?.first().copied()
}

fn fields(mut rest: &[u8]) -> Option<Vec<Field<'_>>> {
    let mut found = Vec::new();
    while !rest.is_empty() {
        let key = take_varint(&mut rest)?;
        let length = match key & 7 {
            VARINT => rest.iter().position(|byte| byte & 0x80 == 0)? + 1,
            BYTES => take_varint(&mut rest)?.try_into().ok()?,
            1 => 8,
            5 => 4,
            _ => return None,
        };
        found.push((key, rest.split_off(..length)?));
    }
    Some(found)
}

fn take_varint(rest: &mut &[u8]) -> Option<u64> {
    let length = rest.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(
        rest.split_off(..length)?
            .iter()
            .rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)),
    )
}

fn put(out: &mut Vec<u8>, (key, body): Field) {
    put_varint(out, key);
    if key & 7 == BYTES {
        put_varint(out, body.len() as u64);
    }
    out.extend(body);
}

fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
