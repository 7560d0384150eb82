//! Finds ONNX Runtime, and installs Microsoft's build of it for the CPU.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::download::Pinned;
use super::folders;
use crate::analyzer::Runtime;
use crate::model::error::Error;
use crate::schema::read_limited;

/// The last release whose library runs on JetPack 4's C library. `scripts/fetch-runtime` reads this.
const VERSION: &str = "1.28.0";
const LIBRARY: &str = "libonnxruntime.so";

#[cfg(not(target_arch = "aarch64"))]
const WHEEL: Pinned = Pinned {
    folder: "https://files.pythonhosted.org/packages/95/df/5486ab03e9be288d5268867054c8b04bebcf95bfd12e801c05cc67703dab",
    name: "onnxruntime-1.28.0-cp312-cp312-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl",
    bytes: 19_214_257,
    sha256: "0a83bdb70d143cede762b677789bf2a7acca54b3fb82565601d5c30695aa933c",
};
#[cfg(target_arch = "aarch64")]
const WHEEL: Pinned = Pinned {
    folder: "https://files.pythonhosted.org/packages/28/5b/1d77e62097fdbe07e2dc827f389b1c4c0c275f6fab0369a8f46d2461af27",
    name: "onnxruntime-1.28.0-cp312-cp312-manylinux_2_27_aarch64.manylinux_2_28_aarch64.whl",
    bytes: 17_050_628,
    sha256: "4e81a23df16e7acb9d51b06d30cc098e49315ef9180f97bc2221d167b4b04d9c",
};

fn users_folder() -> Result<PathBuf, Error> {
    Ok(folders::data()?.join("tilewatch/onnxruntime"))
}

/// The library that the config or `ORT_DYLIB_PATH` names, else the user's, else the package's.
pub fn find(named: Option<&Path>) -> Option<PathBuf> {
    let packaged = || Some(env::current_exe().ok()?.parent()?.parent()?.join("lib/tilewatch"));
    let installed =
        [users_folder().ok(), packaged()].into_iter().flatten().map(|it| it.join(LIBRARY));
    let named = named.map(Path::to_owned).or_else(|| folders::variable("ORT_DYLIB_PATH"));
    // The loader looks a bare name up in its own folders, and not in the working one.
    let named = named.map(|it| fs::canonicalize(&it).unwrap_or(it));
    named.or_else(|| installed.into_iter().find(|it| it.is_file()))
}

pub fn load(named: Option<&Path>) -> Result<Runtime, Error> {
    let missing = "finding objects needs ONNX Runtime; run `tilewatch install-runtime`, or name \
                   the library in `runtime` under [objects]";
    let mut runtime = Runtime::load(find(named).ok_or_else(|| Error::usage(missing))?)?;
    runtime.cache = folders::cache().ok().map(|it| it.join("tilewatch/tensorrt"));
    Ok(runtime)
}

/// Takes the library and its licences out of the wheel, which is downloaded unless it is given.
/// Gives the library's path.
pub fn install(wheel: Option<&Path>, folder: Option<PathBuf>) -> Result<PathBuf, Error> {
    let folder = folder.map_or_else(users_folder, Ok)?;
    let read = |path: &Path| {
        let bytes = read_limited(path, WHEEL.bytes).map_err(|it| Error::usage(it.to_string()));
        bytes.and_then(|bytes| WHEEL.verify(&bytes).map(|()| bytes)).map_err(|cause| {
            Error::usage(format!("{}: expected {}, but {cause}", path.display(), WHEEL.name))
        })
    };
    let bytes = wheel.map_or_else(|| WHEEL.download(), read)?;
    let unpack = |name: &str| -> zip::result::ZipResult<Vec<u8>> {
        let mut content = Vec::new();
        let mut archive = zip::ZipArchive::new(Cursor::new(&bytes))?;
        archive.by_name(&format!("onnxruntime/{name}"))?.read_to_end(&mut content)?;
        Ok(content)
    };
    let library = format!("capi/{LIBRARY}.{VERSION}");
    for (from, to) in [
        ("LICENSE", "LICENSE"),
        ("ThirdPartyNotices.txt", "ThirdPartyNotices.txt"),
        (&library, LIBRARY),
    ] {
        let content =
            unpack(from).map_err(|error| Error::failed(format!("{}: {error}", WHEEL.name)))?;
        folders::store(&folder, to, &content)?;
    }
    Ok(folder.join(LIBRARY))
}
