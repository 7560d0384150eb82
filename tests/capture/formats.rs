//! Containers, codecs and picture formats that GStreamer alone misreads.

use std::process::Command;

use serde_json::Value;

use crate::rig::*;

const H264: &str = "-c:v libx264 -preset ultrafast -g 5";
const H265: &str = "-c:v libx265 -preset ultrafast -x265-params log-level=error:keyint=5:bframes=0";
/// Ten frames at level 30.
const DARK: &str = "-f lavfi -i color=0x1e1e1e:s=66x64:r=10:d=1";

/// Each source gives `frames` frames that are all at level 30, and no complaint.
#[track_caller]
fn assert_dark(folder: &Folder, frames: usize, sources: &[&str]) -> Vec<Value> {
    let rule = "size = 'source'\nhealth = false\nrule = [{ kind = 'range', range = '28..36' }]";
    let config: String = sources.iter().map(|source| camera(source, source, rule)).collect();
    folder.write("all.toml", config);
    let run = folder.run(&["all.toml", "--tiles"]).succeeded();
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    let records = run.records();
    for source in sources {
        let sum = |tiles: &Value| -> u64 {
            tiles["counts"].as_array().unwrap().iter().filter_map(Value::as_u64).sum()
        };
        let sums = Vec::from_iter(of(&records, source, "tiles").iter().map(sum));
        assert_eq!(sums, vec![66 * 64; frames], "{source}");
    }
    records
}

fn replace(data: &mut [u8], from: &[u8], to: &[u8]) {
    let at = data.windows(from.len()).position(|it| it == from).unwrap();
    data[at..at + to.len()].copy_from_slice(to);
}

#[test]
fn full_range_is_found_in_every_container_with_and_without_colour_tags() {
    let folder = Folder::new();
    let full = "-vf scale=out_range=pc -pix_fmt yuvj420p -color_range pc";
    let tags = "-colorspace bt709 -color_primaries bt709 -color_trc bt709";
    let mut files = Vec::new();
    for (name, options) in
        [("a", [H264, tags]), ("b", [H264, ""]), ("c", [H265, tags]), ("d", [H265, ""])]
    {
        let options = options.join(" ");
        let outputs =
            format!("-f tee -map 0 -flags +global_header {name}.mp4|{name}.mkv|{name}.ts");
        folder.ffmpeg(&format!("{DARK} {options} {full} {outputs}"));
        files.extend(["mp4", "mkv", "ts"].map(|ending| format!("{name}.{ending}")));
    }
    files.push("filesrc location=a.mp4 ! qtdemux ! h264parse ! avdec_h264".into());
    assert_dark(&folder, 10, &Vec::from_iter(files.iter().map(String::as_str)));
}

#[test]
fn what_recorders_export_is_read_whole() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{DARK} {H265} raw.h265 {H264} a.mkv {H264} -output_ts_offset 3 late.mp4 {H264} -f vob h264.mpg \
         {H265} -f vob h265.mpg -c:v libvpx-vp9 vp9.avi -c:v msmpeg4 -q:v 2 unflagged.avi -c:v ffv1 a.nut"
    ));
    folder.ffmpeg("-i raw.h265 -c copy -tag:v H265 h265.avi -c copy -tag:v HEVC hevc.avi");
    let mut avi = folder.read("unflagged.avi");
    replace(&mut avi, b"00dc\x10\0\0\0\x04\0\0\0", b"00dc\0");
    folder.write("unflagged.avi", avi);
    let mux = "-q filesrc location=a.mkv ! matroskademux ! h264parse ! mpegpsmux ! filesink location=map.mpg";
    let muxed =
        Command::new("gst-launch-1.0").args(mux.split(' ')).current_dir(folder.path("")).status();
    assert!(muxed.unwrap().success());
    let files = "h265.avi hevc.avi vp9.avi unflagged.avi late.mp4 map.mpg h264.mpg h265.mpg a.nut";
    assert_dark(&folder, 10, &Vec::from_iter(files.split(' ')));
}

#[test]
fn plain_pictures_of_any_depth_give_their_levels() {
    let folder = Folder::new();
    // The two bytes of each sample differ, so that swapping them shows.
    folder.write("deep.ppm", [&b"P6 66 64 65535\n"[..], &[30, 200].repeat(3 * 66 * 64)].concat());
    let files = [
        ("rgb48be", "deep.png"),
        ("rgba64be", "alpha.png"),
        ("rgb48le", "deep.tiff"),
        ("pal8", "palette.tiff"),
        ("bgr24", "a.bmp"),
        ("bgra", "alpha.bmp"),
        ("bgr24", "a.tga"),
        ("gray", "a.pgm"),
        ("bgra", "a.webp"),
    ];
    let outputs: String =
        files.iter().map(|(pixels, file)| format!(" -pix_fmt {pixels} {file}")).collect();
    folder.ffmpeg(&format!("-i deep.ppm -c:v png deep.mov {outputs}"));
    folder.ffmpeg("-i deep.ppm -vf split[a][b];[b]palettegen[p];[a][p]paletteuse palette.tiff");
    assert_dark(
        &folder,
        1,
        &[&files.map(|(_, file)| file)[..], &["deep.ppm", "deep.mov"]].concat(),
    );
}

#[test]
fn an_animation_is_played_once_with_its_own_times() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{DARK} -pix_fmt gray a.gif a.apng"));
    let records = assert_dark(&folder, 10, &["a.gif", "a.apng"]);
    for file in ["a.gif", "a.apng"] {
        assert_eq!(of(&records, file, "tiles")[9]["pts"], 0.9, "{file}");
    }
}

#[test]
fn a_photo_is_turned_as_its_exif_tag_says() {
    let folder = Folder::new();
    folder.ffmpeg("-f lavfi -i color=black:s=48x32:d=0.04,drawbox=0:0:16:16:white:fill flat.jpg");
    let flat = folder.read("flat.jpg");
    let files = Vec::from_iter((1..=8).map(|tag| {
        let exif = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0";
        let file = format!("{tag}.jpg");
        folder.write(&file, [&flat[..2], exif, &[tag], &[0; 6], &flat[2..]].concat());
        file
    }));
    let records =
        folder.count(&Vec::from_iter(files.iter().map(String::as_str))).succeeded().records();
    let found = (1..=8).map(|tag| {
        let tiles = &of(&records, &tag.to_string(), "tiles")[0];
        (tiles["columns"].as_u64().unwrap(), tiles["active"][0].as_u64().unwrap())
    });
    let due = [(3, 0), (3, 2), (3, 5), (3, 3), (2, 0), (2, 1), (2, 5), (2, 4)];
    assert_eq!(Vec::from_iter(found), due);
}

#[test]
fn a_size_past_the_limit_or_a_format_without_a_decoder_is_named_as_the_cause() {
    let folder = Folder::new();
    folder.ffmpeg(
        "-f lavfi -i color=s=66x64:d=0.04 a.bmp a.gif -pix_fmt pal8 a.tiff -cpu-used 8 a.avif",
    );
    let (side, mut bmp, mut gif) =
        (20_000_u32.to_le_bytes(), folder.read("a.bmp"), folder.read("a.gif"));
    bmp[18..22].copy_from_slice(&side);
    gif[6..8].copy_from_slice(&side[..2]);
    let mut tiff = folder.read("a.tiff");
    let width = b"\0\x01\x04\0\x01\0\0\0";
    replace(&mut tiff, width, &[&width[..], &side].concat());
    std::fs::create_dir(folder.path("frames")).unwrap();
    folder.write("frames/1.bmp", folder.read("a.bmp"));
    let ppm = b"P6 20000 64 255\n".to_vec();
    for (file, data) in [
        ("frames/2.bmp", &bmp),
        ("a.bmp", &bmp),
        ("a.gif", &gif),
        ("a.tiff", &tiff),
        ("a.ppm", &ppm),
    ] {
        folder.write(file, data);
    }
    // A container that hides the size of its video.
    folder.ffmpeg("-f lavfi -i color=s=16400x16:d=0.04 -c:v png wide.mov");
    let mut video = folder.read("wide.mov");
    replace(&mut video, &[0x40, 0x10, 0, 16, 0, 0x48], &[0, 64]);
    folder.write("wide.mov", video);

    let large = "20000x64; the limit";
    let cases = [
        ("a.bmp", large),
        ("a.gif", large),
        ("a.tiff", large),
        ("a.ppm", large),
        ("frames/2.bmp", large),
        ("wide.mov", "16400x16; the limit"),
        ("a.avif", "no installed library reads this AVIF"),
    ];
    let run = folder.count(&cases.map(|(file, _)| file.split('/').next().unwrap()));
    assert_eq!(run.status, Some(1));
    for (file, cause) in cases {
        let is_said = run.stderr.lines().any(|line| line.contains(file) && line.contains(cause));
        assert!(is_said, "{file}\n{}", run.stderr);
    }
}

#[test]
fn full_range_is_found_where_only_the_container_says_so() {
    let folder = Folder::new();
    let full = "-vf scale=out_range=pc -pix_fmt yuv420p -color_range pc";
    let tags = "-colorspace bt709 -color_primaries bt709 -color_trc bt709";
    folder.ffmpeg(&format!(
        "{DARK} {full} a.y4m {full} {tags} -c:v mpeg4 -q:v 2 a.mp4 {tags} -c:v mpeg4 -q:v 2 limited.mp4 \
         -c:v mpeg4 -q:v 2 -f vob mpeg4.mpg"
    ));
    assert_dark(&folder, 10, &["a.y4m", "a.mp4", "limited.mp4", "mpeg4.mpg"]);
}

#[test]
fn pictures_that_would_be_passed_over_are_refused() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("mixed")).unwrap();
    folder.ffmpeg(&format!(
        "{DARK} -f image2pipe -c:v ppm a.ppm -f image2pipe -c:v bmp a.bmp -frames:v 1 mixed/1.png \
         -frames:v 1 -f mjpeg mixed/2.png"
    ));
    for (source, cause) in
        [("a.ppm", "several pictures"), ("a.bmp", "several pictures"), ("mixed", "2.png: it holds")]
    {
        let run = folder.run(&[source]);
        assert!(run.stderr.contains(cause), "{}", run.stderr);
    }
}
