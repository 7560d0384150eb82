//! The analyzer as a library's user meets it.

use std::time::Duration;

use serde_json::json;

use super::engine::Route;
use super::*;
use crate::ops::cuda::mock;
use crate::ops::{Device, Size};

const SIZE: Size = Size::new(64, 48);

fn lamp() -> CameraSetup {
    serde_json::from_value(json!({ "rule": [{ "kind": "range", "range": "200..", "hold": 0 }] }))
        .unwrap()
}

fn values(analyzer: Analyzer) -> Vec<f64> {
    let value = |record| if let Record::Event(event) = record { Some(event.value) } else { None };
    analyzer.finish().unwrap().into_iter().filter_map(value).collect()
}

#[test]
fn a_frame_that_would_be_read_out_of_bounds_cannot_be_made() {
    let make = |format, bytes| Frame::new(0, Duration::ZERO, format, vec![0; bytes]).map(drop);
    let word = |bits| Sample::Word { bits, shift: 0, big_endian: false };
    assert!(make(Format::grey(SIZE, 70, Sample::Byte), 47 * 70 + 64).is_ok());
    for (format, bytes) in [
        (Format::grey(SIZE, 70, Sample::Byte), 47 * 70 + 63),
        (Format::grey(SIZE, 63, Sample::Byte), 1 << 20),
        (Format::grey(SIZE, usize::MAX, Sample::Byte), 1 << 20),
        (Format::grey(SIZE, 128, word(17)), 1 << 20),
        (Format::grey(Size::new(0, 48), 64, Sample::Byte), 1 << 20),
        (Format::grey(Size::new(1 << 15, 1), 1 << 15, Sample::Byte), 1 << 20),
    ] {
        assert!(make(format, bytes).is_err(), "{format:?}");
    }
}

#[test]
fn a_plane_on_the_gpu_is_analysed_where_it_lies_and_only_within_its_size() {
    let gpu = mock::gpu("");
    let mut stream = Device::on(gpu.clone()).stream().unwrap();
    let half = Vec::from_iter((0..SIZE.area()).map(|at| if at % 64 < 32 { 255u8 } else { 0 }));
    let plane = Arc::new(stream.plane_from(SIZE, &half).unwrap());
    let frame = |size| {
        let (memory, stride) = DeviceMemory::from_plane(plane.clone()).unwrap();
        Frame::new(0, Duration::ZERO, Format::grey(size, stride, Sample::Byte), memory)
    };
    assert!(frame(Size::new(64, 49)).is_err());

    let mut analyzer =
        Analyzer::on(Engine::on_gpu(Route::Upload, gpu).unwrap(), Options::default());
    analyzer.add_camera(lamp()).push(frame(SIZE).unwrap(), WhenFull::Wait).unwrap();
    assert_eq!(values(analyzer), [0.5, 0.5]);

    for (engine, cause) in [
        (Engine::on_cpu(), "needs the CUDA back end"),
        (Engine::on_gpu(Route::Upload, mock::gpu("")), "another CUDA context"),
    ] {
        let mut analyzer = Analyzer::on(engine.unwrap(), Options::default());
        let pushed = analyzer.add_camera(lamp()).push(frame(SIZE).unwrap(), WhenFull::Wait);
        assert_eq!(pushed, Err(Closed));
        assert!(analyzer.finish().unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn a_setup_is_checked_as_a_config_is_and_names_no_variable() {
    let read = |keys| serde_json::from_value::<CameraSetup>(keys).map_err(|it| it.to_string());
    assert!(
        read(json!({ "rule": [{ "kind": "motion", "hlod": 1 }] })).unwrap_err().contains("`hold`?")
    );
    assert_eq!(read(json!({ "name": "${HOME}" })).unwrap().0.name, "${HOME}");
    assert_eq!(read(json!({ "name": null })).unwrap().0.name, "camera");
}
