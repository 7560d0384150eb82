//! Gets the model that a config's rules need, and the library that runs it.

mod download;
mod folders;
mod hub;
pub mod runtime;

use std::fs;
use std::path::{Path, PathBuf};

use self::download::{Pinned, sha256};
use crate::analyzer::Model;
use crate::analyzer::objects::labels;
use crate::config::objects::{ModelSource, ObjectSettings};
use crate::config::settings::{Loaded, Settings};
use crate::model::error::Error;
use crate::schema::{limits, read_limited};

/// By Megvii, under the Apache License 2.0.
const YOLOX_NANO: Pinned = Pinned {
    folder: "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0",
    name: "yolox_nano.onnx",
    bytes: 3_659_407,
    sha256: "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
};

#[derive(Clone, Copy, PartialEq)]
pub enum Download {
    IfMissing,
    Never,
}

pub fn is_needed(settings: &Settings) -> bool {
    settings.cameras.iter().any(|camera| camera.needs_model())
}

/// The model, once it is known to have every label of the rules. `None` if no rule needs one, or
/// if it would have to be downloaded and may not be.
pub fn prepare(loaded: &Loaded, download: Download) -> Result<Option<Model>, Error> {
    let objects = &loaded.settings.objects;
    if !is_needed(&loaded.settings) {
        return Ok(None);
    }
    // A typo must not cost a download.
    if objects.model == ModelSource::Default && objects.labels.is_empty() {
        check_labels(loaded, &labels::coco(false))?;
    }
    let model = load(objects, download)?;
    model.iter().try_for_each(|model| check_labels(loaded, model.classes())).map(|()| model)
}

pub fn load(objects: &ObjectSettings, download: Download) -> Result<Option<Model>, Error> {
    let runtime = runtime::load(objects.runtime.as_deref())?;
    let path = match &objects.model {
        ModelSource::File(path) => Some(path.clone()),
        ModelSource::Default => {
            from_makers(&YOLOX_NANO, &folders::cache()?.join("tilewatch/models"), download)?
        }
        ModelSource::Hub { repository, file } => {
            hub::fetch(repository, file, download).map_err(|cause| {
                Error::failed(format!("cannot download {}: {cause}", objects.model))
            })?
        }
    };
    let Some(path) = path else { return Ok(None) };
    // The hub's cache names a large file by its hash.
    let blob =
        fs::canonicalize(&path).ok().filter(|_| matches!(objects.model, ModelSource::Hub { .. }));
    let hubs = blob.as_ref().and_then(|it| it.file_name()?.to_str()).filter(|it| it.len() == 64);
    if let Some(wanted) = objects.sha256.as_deref().or(hubs)
        && let Ok(bytes) = read_limited(&path, limits::MODEL_BYTES)
        && sha256(&bytes) != wanted
    {
        let path = blob.as_ref().unwrap_or(&path).display();
        return Err(Error::usage(format!(
            "{path}: its SHA-256 is not {wanted}, so it is damaged or another model"
        )));
    }
    Model::load(&runtime, path, &objects.labels).map(Some)
}

fn check_labels(loaded: &Loaded, classes: &[String]) -> Result<(), Error> {
    for camera in &loaded.settings.cameras {
        for rule in &camera.rules {
            let wanted = rule.measure.labels().unwrap_or_default();
            if let Some(cause) = wanted.iter().find_map(|label| labels::unknown(label, classes)) {
                let place =
                    loaded.places.get(&camera.name).map(|it| format!("{it}: ")).unwrap_or_default();
                return Err(Error::usage(format!(
                    "{place}camera {}, rule {}: {cause}",
                    camera.name, rule.name
                )));
            }
        }
    }
    Ok(())
}

fn from_makers(
    pinned: &Pinned,
    folder: &Path,
    download: Download,
) -> Result<Option<PathBuf>, Error> {
    let path = folder.join(pinned.name);
    match (read_limited(&path, limits::MODEL_BYTES).map(|bytes| pinned.verify(&bytes)), download) {
        (Ok(Ok(())), _) => {}
        (Ok(Err(cause)), Download::Never) => {
            let path = path.display();
            return Err(Error::usage(format!(
                "{path}: {cause}; `run` or `doctor` downloads it again"
            )));
        }
        (Err(_), Download::Never) => return Ok(None),
        (_, Download::IfMissing) => {
            let advice = |cause| {
                Error::failed(format!(
                    "{cause}; without the internet, copy that file to {}",
                    path.display()
                ))
            };
            folders::store(folder, pinned.name, &pinned.download().map_err(advice)?)?;
        }
    }
    Ok(Some(path))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_model_is_downloaded_once_and_only_the_pinned_one_is_kept() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", server.local_addr().unwrap());
        let serving = std::thread::spawn(move || {
            for reply in [
                "404 Gone\r\n\r\n",
                "200 OK\r\n\r\nwei",
                "200 OK\r\n\r\nvirus!!",
                "200 OK\r\n\r\nweights",
            ] {
                let (mut client, _) = server.accept().unwrap();
                BufReader::new(&client).lines().find(|line| line.as_ref().unwrap().is_empty());
                write!(client, "HTTP/1.0 {reply}").unwrap();
            }
        });
        let pinned =
            Pinned { folder: &address, name: "m.onnx", bytes: 7, sha256: &sha256(b"weights") };
        let folder = tempfile::tempdir().unwrap();
        let get =
            |download| from_makers(&pinned, folder.path(), download).map_err(|it| it.to_string());

        assert_eq!(get(Download::Never), Ok(None));
        for cause in ["404", "cut off at 3 of 7 bytes", "SHA-256"] {
            assert!(get(Download::IfMissing).unwrap_err().contains(cause), "{cause}");
            assert_eq!(folder.path().read_dir().unwrap().count(), 0);
        }
        let path = get(Download::IfMissing).unwrap().unwrap();
        serving.join().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"weights");
        assert_eq!(get(Download::IfMissing), Ok(Some(path.clone())));
        fs::write(path, "weigh").unwrap();
        assert!(get(Download::Never).unwrap_err().contains("downloads it again"));
    }
}
