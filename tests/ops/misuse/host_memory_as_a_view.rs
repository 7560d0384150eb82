use tilewatch::ops::Stream;

fn measure(stream: &mut Stream, on_the_host: &[f32]) {
    let _ = stream.statistics::<f32>(on_the_host, None);
}

fn main() {}
