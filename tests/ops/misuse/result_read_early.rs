use tilewatch::ops::Pending;

fn peek(download: Pending<Vec<u8>>) -> u8 {
    download[0]
}

fn main() {}
