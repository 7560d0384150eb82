//! Reads `[objects]`: which model finds objects, and which library runs it.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;

use crate::schema::types::{Name, Text};
use crate::schema::{Invalid, Node, limits, names};

pub const DEFAULT_MODEL: &str = "yolox-nano";

#[derive(JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
pub struct Keys {
    /// `yolox-nano`, which is the default, the path of an ONNX file, or `hf:ORG/REPO/FILE.onnx`.
    model: Option<Text>,
    /// The SHA-256 that the model's file must have.
    sha256: Option<Text>,
    /// The model's classes in its own order, unless it was trained on COCO.
    #[schemars(length(max = limits::CLASSES))]
    labels: Option<Vec<Name>>,
    /// The path of `libonnxruntime.so`. By default, `ORT_DYLIB_PATH` or the one that was installed.
    runtime: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ObjectSettings {
    pub model: ModelSource,
    pub sha256: Option<String>,
    pub labels: Vec<String>,
    pub runtime: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ModelSource {
    #[default]
    Default,
    File(PathBuf),
    Hub {
        repository: String,
        file: String,
    },
}

impl ModelSource {
    /// A relative path starts from `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, Invalid> {
        let text = text.trim();
        if let Some(name) = text.strip_prefix("hf:") {
            let is_plain = |part: &&str| {
                !["", ".", ".."].contains(part)
                    && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
            };
            return match &Vec::from_iter(name.trim().split('/'))[..] {
                all @ [owner, name, file @ ..] if !file.is_empty() && all.iter().all(is_plain) => {
                    Ok(Self::Hub { repository: format!("{owner}/{name}"), file: file.join("/") })
                }
                _ => Err("expected hf:ORG/REPO/FILE.onnx".into()),
            };
        }
        let path = folder.join(text);
        if text.to_lowercase().replace('_', "-") == DEFAULT_MODEL {
            Ok(Self::Default)
        } else if text.starts_with("~/") {
            Err("write ${HOME} in place of ~".into())
        } else if !text.contains("://") && (text.contains(['/', '.']) || path.is_file()) {
            Ok(Self::File(path))
        } else {
            Err(format!(
                "expected {DEFAULT_MODEL}, the path of an ONNX file, or hf:ORG/REPO/FILE.onnx"
            )
            .into())
        }
    }
}

impl fmt::Display for ModelSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str(DEFAULT_MODEL),
            Self::File(path) => path.display().fmt(f),
            Self::Hub { repository, file } => write!(f, "hf:{repository}/{file}"),
        }
    }
}

pub fn read(table: &Node) -> Result<ObjectSettings, Invalid> {
    let model = |field: Node| {
        ModelSource::parse(&field.string()?, field.context.folder).map_err(|it| field.error(it))
    };
    let sha256 = |field: Node| {
        let text = field.string()?.trim().to_lowercase();
        let is_hash = text.len() == 64 && text.chars().all(|it| it.is_ascii_hexdigit());
        if is_hash { Ok(text) } else { Err(field.error("expected 64 hexadecimal digits")) }
    };
    let label = |item: Node| item.parse(|text| Ok(names::name(text)?.to_lowercase()));
    Ok(ObjectSettings {
        model: table.get("model").map(model).transpose()?.unwrap_or_default(),
        sha256: table.get("sha256").map(sha256).transpose()?,
        labels: table.at("labels").items().into_iter().map(label).collect::<Result<_, _>>()?,
        runtime: table.get("runtime").as_ref().map(Node::file_path).transpose()?,
    })
}
