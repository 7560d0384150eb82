use tilewatch::ops::{DevicePlane, Stream};

fn resize_in_place(stream: &mut Stream, plane: &mut DevicePlane<u8>) {
    let _ = stream.resize_area(plane.view(), plane.view_mut());
}

fn main() {}
