use tilewatch::ops::Stream;

fn share(stream: &mut Stream) {
    std::thread::scope(|scope| {
        scope.spawn(|| stream.synchronize());
        scope.spawn(|| stream.synchronize());
    });
}

fn main() {}
