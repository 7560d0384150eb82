//! Sorts a folder's files into videos and a sequence of pictures.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use gstreamer::glib::FilenameCollationKey;
use gstreamer::{SliceTypeFind, TypeFindProbability};
use image::ImageFormat;

use crate::capture::elements;

const VIDEO_ENDINGS: [&str; 38] = [
    "mp4", "m4v", "mov", "qt", "3gp", "3g2", "mkv", "webm", "avi", "ts", "mts", "m2ts", "m2t",
    "mpg", "mpeg", "m2v", "ps", "vob", "mod", "flv", "f4v", "ogv", "wmv", "asf", "mxf", "nut",
    "dv", "dav", "h264", "264", "avc", "h265", "265", "hevc", "mjpeg", "mjpg", "ivf", "y4m",
];
/// How file managers and media servers begin the name of a folder's own picture.
const THUMBNAILS: [&str; 5] = ["folder", "cover", "thumb", "poster", "albumart"];

/// Each list is in the order of the numbers in its names.
pub struct Contents {
    pub videos: Vec<PathBuf>,
    /// Those of the commonest type, without thumbnails.
    pub pictures: Vec<PathBuf>,
}

impl Contents {
    pub fn read(folder: &Path) -> io::Result<Self> {
        let paths = folder.read_dir()?.map(|entry| Ok(entry?.path()));
        let (folders, files): (Vec<_>, _) =
            paths.collect::<io::Result<Vec<_>>>()?.into_iter().partition(|path| path.is_dir());
        Ok(Self::of(files, folders.iter().any(|folder| !stem(folder).starts_with('.'))))
    }

    fn of(mut files: Vec<PathBuf>, has_folders: bool) -> Self {
        files.retain(|file| !stem(file).starts_with('.'));
        let has_others =
            has_folders || files.iter().any(|file| ImageFormat::from_path(file).is_err());
        files.sort_by_cached_key(|file| name_order(file));
        let (videos, others): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| has_video_ending(file));
        let (thumbnails, others): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|file| is_thumbnail(file));
        let mut pictures = commonest_pictures(others);
        if !videos.is_empty() {
            // A video's own thumbnail is `a.jpg` or `a.mp4.jpg`, and a few more are stills.
            let stems: HashSet<_> = videos.iter().map(|video| stem(video)).collect();
            pictures.retain(|file| {
                let name = stem(file);
                is_numbered(&name) && !stems.contains(&name) && !has_video_ending(Path::new(&name))
            });
            if pictures.len() <= 2 * videos.len() {
                pictures.clear();
            }
        } else if has_others {
            // The videos may lie in subfolders, or have an ending that is not known here.
            if pictures.len() == 1 {
                pictures.clear();
            }
        } else if pictures.is_empty() {
            pictures = commonest_pictures(thumbnails);
        }
        Self { videos, pictures }
    }
}

/// The sources that `path` stands for: a folder's videos, and the folder itself for its pictures.
/// Any other path stands for itself.
pub fn sources_in(path: PathBuf) -> Vec<PathBuf> {
    match Contents::read(&path) {
        Ok(Contents { mut videos, pictures }) if !videos.is_empty() => {
            videos.extend((!pictures.is_empty()).then_some(path));
            videos
        }
        _ => vec![path],
    }
}

fn commonest_pictures(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut by_type = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        if let Some(format) = ImageFormat::from_path(&file).ok().filter(|it| it.reading_enabled()) {
            by_type.entry(format.to_mime_type()).or_default().push(file);
        }
    }
    by_type.into_values().max_by_key(Vec::len).unwrap_or_default()
}

fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Sorts `9` before `10`.
pub fn name_order(file: &Path) -> impl Ord + use<> {
    (FilenameCollationKey::from(file.to_string_lossy()), file.to_owned())
}

/// Whether a file that starts with these bytes is of a type that holds video.
pub fn begins_video(head: &[u8]) -> bool {
    let (probability, caps) = SliceTypeFind::type_find(head);
    probability >= TypeFindProbability::Likely
        && caps.is_some_and(|caps| elements::media_type(&caps).starts_with("video/"))
}

pub fn has_video_ending(file: &Path) -> bool {
    let ending = file.extension().unwrap_or_default();
    VIDEO_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
}

fn is_numbered(name: &str) -> bool {
    name.contains(|it: char| it.is_ascii_digit())
}

fn is_thumbnail(file: &Path) -> bool {
    let name = stem(file);
    !is_numbered(&name) && THUMBNAILS.iter().any(|start| name.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted(names: &str) -> [String; 2] {
        let Contents { videos, pictures } =
            Contents::of(names.split(' ').map(Into::into).collect(), false);
        [videos, pictures]
            .map(|files| Vec::from_iter(files.iter().map(|it| it.to_str().unwrap())).join(" "))
    }

    #[test]
    fn thumbnails_beside_videos_are_left_out() {
        assert_eq!(sorted("b10.MP4 b9.mkv Folder.JPG ._b9.mkv a.txt"), ["b9.mkv b10.MP4", ""]);
        assert_eq!(sorted("1.mp4 1.jpg 1.mp4.jpg still1.jpg still2.jpg"), ["1.mp4", ""]);
        assert_eq!(sorted("a.rec b.rec thumb.png"), ["", ""]);
        assert_eq!(sorted("a.rec b.rec preview.png"), ["", ""]);
        assert!(Contents::of(vec!["folder.png".into()], true).pictures.is_empty());
    }

    #[test]
    fn numbered_pictures_are_one_video_whatever_lies_beside_them() {
        assert_eq!(sorted("10.PNG 9.png cover.png 1.jpg"), ["", "9.png 10.PNG"]);
        assert_eq!(sorted("1.png 2.png 3.png lapse.mp4"), ["lapse.mp4", "1.png 2.png 3.png"]);
        assert_eq!(sorted("cover.jpg"), ["", "cover.jpg"]);
    }
}
