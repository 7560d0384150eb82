//! Mends the head of a camera's HTTP answer, which `ureq` would refuse for one untidy line.

use memchr::memmem;

const LONGEST: usize = 32 << 10;

/// `received` with a tidy head, or `None` until all of that has come. Anything else stays as it is.
pub fn tidied(received: &[u8]) -> Option<Vec<u8>> {
    let ends = [&b"\n\r\n"[..], b"\n\n"].map(|end| Some(memmem::find(received, end)? + end.len()));
    if !b"HTTP/".starts_with(&received[..received.len().min(5)]) {
        return Some(received.to_vec());
    }
    let Some(end) = ends.into_iter().flatten().min() else {
        return (received.len() > LONGEST).then(|| received.to_vec());
    };
    let head = String::from_utf8_lossy(&received[..end]).replace("\r\n", "\n");
    let head = head.replace("\n ", " ").replace("\n\t", " ");
    // The length of a stream of pictures is a false one.
    let is_multipart = head.to_ascii_lowercase().contains("multipart/x-mixed-replace");
    let mut lines = head.lines();
    let mut tidy = format!("{}\r\n", lines.next().unwrap_or_default());
    for (name, value) in lines.filter_map(|line| line.split_once(':')) {
        let (name, value) = (name.trim(), value.replace(char::is_control, " "));
        let is_valid = ureq::http::HeaderName::try_from(name).is_ok();
        if is_valid && !(is_multipart && name.eq_ignore_ascii_case("content-length")) {
            tidy += &format!("{name}:{value}\r\n");
        }
    }
    Some([tidy.as_bytes(), b"\r\n", &received[end..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untidy_lines_are_mended_or_left_out_and_the_body_is_kept() {
        let sent = b"HTTP/1.0 200 OK\nServer : a\r\n b\r\nno colon\nContent-Length: 0\n\
                     Content-Type: multipart/x-mixed-replace\n\n\xff\n\r\n";
        let tidy = b"HTTP/1.0 200 OK\r\nServer: a b\r\nContent-Type: multipart/x-mixed-replace\r\n\r\n\xff\n\r\n";
        assert_eq!(tidied(sent).unwrap(), tidy);
        assert_eq!([&sent[..3], &sent[..40]].map(tidied), [None, None]);
        assert_eq!(tidied(b"RTSP/1.0").unwrap(), b"RTSP/1.0");
    }
}
