use tilewatch::ops::{Correlation, Correlator, Stream};

fn share(first: &mut Stream, second: &mut Stream, plan: &mut Correlator) {
    std::thread::scope(|scope| {
        scope.spawn(|| first.correlate(plan, Correlation::Phase, &[]));
        scope.spawn(|| second.correlate(plan, Correlation::Phase, &[]));
    });
}

fn main() {}
