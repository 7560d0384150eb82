//! A detection model: its graph, what it takes, and what its classes are called.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ort::session::Session;
use ort::value::TensorElementType;
use sha2::{Digest, Sha256};

use super::decode::Head;
use super::network::{Network, Pixels};
use super::runtime::{Provider, Runtime};
use crate::analyzer::objects::labels;
use crate::model::error::Error;
use crate::model::geometry::Size;
use crate::ops::crop::Encoding;
use crate::schema::{limits, read_limited};

/// The input of a model that takes any size.
const FREE_SIDE: u32 = 480;
const LONGEST_SIDE: i64 = 4096;

/// An ONNX object detector with the outputs of YOLOX or of DETR. Clones share it.
#[derive(Clone)]
pub struct Model(Arc<Loaded>);

pub struct Loaded {
    pub runtime: Runtime,
    pub graph: Vec<u8>,
    /// The start of the graph's SHA-256.
    pub digest: String,
    pub inputs: Inputs,
    pub head: Head,
    pub classes: Vec<String>,
}

#[derive(Clone)]
pub struct Inputs {
    pub image: String,
    pub size: Size,
    /// The name and size of DETR's mask of the pixels that count, if it asks for one.
    pub mask: Option<(String, Size)>,
}

impl Model {
    /// Reads the file, and tries it on a blank picture. `labels` names the model's classes in its
    /// own order, and may be empty for a model that was trained on COCO.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is damaged or is no such detector, or `labels` does not suit it.
    pub fn load(
        runtime: &Runtime,
        path: impl AsRef<Path>,
        labels: &[String],
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let refuse = |cause: String| Error::usage(format!("{}: {cause}", path.display()));
        let graph = read_limited(path, limits::MODEL_BYTES)
            .map_err(|error| refuse(format!("cannot read the model: {error}")))?;
        let digest: String = hex::encode(&Sha256::digest(&graph)[..8]);
        let session = runtime.session(&graph, &digest, Provider::Cpu).map_err(|error| {
            let cause = error.message().trim();
            refuse(format!("this is no ONNX model, or it is cut off or damaged ({cause})"))
        })?;
        let no_detector =
            |cause: &str| refuse(format!("this model is no object detector: {cause}"));
        let inputs = inputs(&session).ok_or_else(|| {
            let names = Vec::from_iter(session.inputs().iter().map(|it| it.name())).join(", ");
            no_detector(&format!("it takes {names}, and not one colour picture of floats"))
        })?;

        let blank = vec![0.0; 3 * inputs.size.area()];
        let shapes = Network::new(session, inputs.clone(), 1)
            .run(Pixels::Host(&blank), |outputs| {
                Vec::from_iter(outputs.iter().map(|it| it.shape.clone()))
            })
            .map_err(|error| no_detector(&format!("it fails on a picture ({error})")))?;
        let (head, scores) = Head::of(&shapes, inputs.size).ok_or_else(|| {
            no_detector(&format!("its outputs {shapes:?} are neither those of YOLOX nor of DETR"))
        })?;
        let classes = match (labels, scores) {
            ([], 80) => labels::coco(false),
            ([], 91 | 92) => labels::coco(true),
            _ => labels.to_vec(),
        };
        let head = head.with_classes(classes.len(), scores).ok_or_else(|| {
            refuse(match labels.len() {
                0 => format!(
                    "it has {scores} classes, not COCO's; name them in `labels` under [objects]"
                ),
                named => {
                    format!("it has {scores} classes, and `labels` under [objects] names {named}")
                }
            })
        })?;
        Ok(Self(Arc::new(Loaded {
            runtime: runtime.clone(),
            graph,
            digest,
            inputs,
            head,
            classes,
        })))
    }

    pub(crate) fn loaded(&self) -> &Loaded {
        &self.0
    }

    pub(crate) fn classes(&self) -> &[String] {
        &self.0.classes
    }

    pub(crate) fn input(&self) -> Size {
        self.0.inputs.size
    }

    pub(super) fn encoding(&self) -> Encoding {
        self.0.head.encoding(self.0.classes.len())
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (&self.0.digest, &self.0.classes) == (&other.0.digest, &other.0.classes)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let style = if matches!(self.0.head, Head::Yolox { .. }) { "YOLOX" } else { "DETR" };
        write!(f, "{style}-style, {}", self.input())
    }
}

fn inputs(session: &Session) -> Option<Inputs> {
    let side = |length: i64, free: u32| match length {
        ..=0 => Some(free),
        1..=LONGEST_SIDE => Some(length as u32),
        _ => None,
    };
    let (mut image, mut masks) = (None, Vec::new());
    for input in session.inputs() {
        let (name, kind) = (input.name().to_owned(), input.dtype());
        match (kind.tensor_type()?, &kind.tensor_shape()?[..]) {
            (TensorElementType::Float32, &[batch, 3 | -1, height, width])
                if batch <= 1 && image.is_none() =>
            {
                image = Some((name, Size::new(side(width, FREE_SIDE)?, side(height, FREE_SIDE)?)));
            }
            (TensorElementType::Int64, &[_, height, width]) if masks.is_empty() => {
                masks.push((name, width, height));
            }
            _ => return None,
        }
    }
    let (image, size) = image?;
    let mask = match masks.pop() {
        Some((name, x, y)) => Some((name, Size::new(side(x, size.width)?, side(y, size.height)?))),
        None => None,
    };
    Some(Inputs { image, size, mask })
}
