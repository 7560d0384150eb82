//! ONNX Runtime, a tiny model that finds a red and a blue square, and video that shows them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Microsoft's wheel. Its library lies beside it.
pub static WHEEL: LazyLock<PathBuf> = LazyLock::new(|| {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/fetch-runtime");
    let fetched = Command::new(script).output().unwrap();
    assert!(fetched.status.success(), "{}", String::from_utf8_lossy(&fetched.stderr));
    String::from_utf8(fetched.stdout).unwrap().trim().into()
});

pub fn runtime() -> PathBuf {
    WHEEL.with_file_name("libonnxruntime.so")
}

/// Writes `model` into `folder`, and gives the `[objects]` table for it.
pub fn table(folder: &Path, model: &[u8]) -> String {
    let (path, runtime) = (folder.join("model.onnx"), runtime());
    fs::write(&path, model).unwrap();
    format!("[objects]\nmodel = {path:?}\nruntime = {runtime:?}\nlabels = ['person', 'car']\n")
}

const SIDE: i64 = 128;

/// It has DETR's outputs, and takes what is red for a person and what is blue for a car. With
/// `fails_on_blue`, the runtime gives an error for a picture that has a car.
pub fn model(fails_on_blue: bool) -> Vec<u8> {
    let centre = |at: i64| (at as f32 + 0.5) / SIDE as f32;
    let places = (0..SIDE * SIDE).flat_map(|at| [centre(at % SIDE), centre(at / SIDE), 0.0, 0.0]);
    let side = 1.0 / SIDE as f32;
    let graph = [
        floats("colours", &[2, 3, 1, 1], [1.0, -1.0, -1.0, -1.0, -1.0, 1.0]),
        floats("least", &[2], [-0.4; 2]),
        tensor("flat", &[3], 7, &[1, 2, SIDE * SIDE].map(i64::to_le_bytes).concat()),
        floats("ones", &[SIDE * SIDE, 1], vec![1.0; (SIDE * SIDE) as usize]),
        floats("places", &[SIDE * SIDE, 4], places),
        floats("sides", &[1, 4], [0.0, 0.0, side, side]),
        floats("classes", &[2, 2], [1.0, 0.0, 0.0, 1.0]),
        floats("tiny", &[1], [1e-6]),
        floats("enough", &[1], [8.0]),
        floats("fatal", &[2, 1], [0.0, fails_on_blue.into()]),
        node("Conv", "picture colours least", "excess"),
        node("Relu", "excess", "coloured"),
        node("Sign", "coloured", "mask"),
        node("Reshape", "mask flat", "pixels"),
        node("MatMul", "pixels ones", "area"),
        node("MatMul", "pixels places", "sums"),
        node("Add", "area tiny", "divisor"),
        node("Div", "sums divisor", "centres"),
        node("Sqrt", "area", "side"),
        node("MatMul", "side sides", "sizes"),
        node("Add", "centres sizes", "boxes"),
        node("Mul", "area classes", "evidence"),
        node("Sub", "evidence enough", "logits"),
        // Any index but 0 is out of range.
        node("Mul", "area fatal", "reach"),
        bytes(
            1,
            &[
                operation("Cast", "reach", "index"),
                bytes(5, &[bytes(1, b"to"), number(3, 7), number(20, 2)].concat()),
            ]
            .concat(),
        ),
        node("Gather", "tiny index", "spare"),
        value(11, "picture", &[1, 3, SIDE, SIDE]),
        value(12, "logits", &[1, 2, 2]),
        value(12, "boxes", &[1, 2, 4]),
        value(12, "spare", &[1, 2, 1]),
    ];
    wrap(&graph)
}

/// It takes a picture, and gives one.
pub fn filter_model() -> Vec<u8> {
    let shape = [1, 3, SIDE, SIDE];
    wrap(&[
        node("Relu", "picture", "result"),
        value(11, "picture", &shape),
        value(12, "result", &shape),
    ])
}

// The numbers below are those of the fields in onnx.proto.

fn wrap(graph: &[Vec<u8>]) -> Vec<u8> {
    [
        number(1, 7),
        bytes(7, &[bytes(2, b"test"), graph.concat()].concat()),
        bytes(8, &number(2, 13)),
    ]
    .concat()
}

fn varint(value: i64) -> Vec<u8> {
    match value {
        ..0x80 => vec![value as u8],
        _ => [vec![value as u8 | 0x80], varint(value >> 7)].concat(),
    }
}

fn number(field: i64, value: i64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn bytes(field: i64, body: &[u8]) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(body.len() as i64), body].concat()
}

fn tensor(name: &str, shape: &[i64], kind: i64, raw: &[u8]) -> Vec<u8> {
    let shape = shape.iter().flat_map(|&length| number(1, length)).collect();
    bytes(5, &[shape, number(2, kind), bytes(8, name.as_bytes()), bytes(9, raw)].concat())
}

fn floats(name: &str, shape: &[i64], values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    tensor(name, shape, 1, &Vec::from_iter(values.into_iter().flat_map(f32::to_le_bytes)))
}

fn operation(kind: &str, inputs: &str, output: &str) -> Vec<u8> {
    let inputs = inputs.split(' ').flat_map(|name| bytes(1, name.as_bytes())).collect();
    [inputs, bytes(2, output.as_bytes()), bytes(4, kind.as_bytes())].concat()
}

fn node(kind: &str, inputs: &str, output: &str) -> Vec<u8> {
    bytes(1, &operation(kind, inputs, output))
}

fn value(field: i64, name: &str, shape: &[i64]) -> Vec<u8> {
    let shape = Vec::from_iter(shape.iter().flat_map(|&length| bytes(1, &number(1, length))));
    let kind = bytes(1, &[number(1, 1), bytes(2, &shape)].concat());
    bytes(field, &[bytes(1, name.as_bytes()), bytes(2, &kind)].concat())
}

/// As Y, Cb and Cr.
pub const RED: [u8; 3] = [81, 90, 240];
pub const BLUE: [u8; 3] = [41, 240, 110];
pub const WHITE: [u8; 3] = [235, 128, 128];
pub const SIZE: [usize; 2] = [320, 180];
pub const FPS: usize = 10;

/// Its middle and its side in pixels, and its colour.
pub type Square = ([f64; 2], f64, [u8; 3]);

/// Writes a video of the squares that `scene` gives for each time, and gives its `[[camera]]`.
pub fn camera(folder: &Path, seconds: usize, scene: impl Fn(f64) -> Vec<Square>) -> String {
    let ([width, height], path) = (SIZE, folder.join("scene.y4m"));
    let mut video = format!("YUV4MPEG2 W{width} H{height} F{FPS}:1 Ip A1:1 C420\n").into_bytes();
    for frame in 0..seconds * FPS {
        let squares = scene(frame as f64 / FPS as f64);
        video.extend(b"FRAME\n");
        for (plane, step) in [1, 2, 2].into_iter().enumerate() {
            for (y, x) in (0..height)
                .step_by(step)
                .flat_map(|y| (0..width).step_by(step).map(move |x| (y, x)))
            {
                let covers = |([across, down], side, _): &&Square| {
                    (x as f64 + 0.5 - across).abs().max((y as f64 + 0.5 - down).abs()) < side / 2.0
                };
                let ground =
                    if plane == 0 { 140 + ((x / 6 * 7 + y / 6 * 13) % 5 * 6) as u8 } else { 128 };
                video.push(squares.iter().rfind(covers).map_or(ground, |square| square.2[plane]));
            }
        }
    }
    fs::write(&path, video).unwrap();
    format!("[[camera]]\nname = 'yard'\nsource = {path:?}\nhealth = false\n")
}

/// A red square that comes in at the left after a second, and has left at the right after five.
pub fn walker(time: f64) -> Vec<Square> {
    vec![([(time - 1.0) * 90.0 - 15.0, 100.0], 30.0, RED)]
}
