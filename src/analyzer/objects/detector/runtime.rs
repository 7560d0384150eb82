//! Loads ONNX Runtime, once for the process, and opens sessions on it.
#![allow(unsafe_code, reason = "the runtime's telemetry is turned off by a variable")]

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, thread};

use ort::environment::Environment;
use ort::ep::{self, ExecutionProvider};
use ort::logging::LogLevel;
use ort::session::Session;
use parking_lot::Mutex;

use crate::model::error::Error;

const TELEMETRY_OFF: &str = "ORT_DISABLE_TELEMETRY";
/// A small model gains little from more, and the decoders need the other cores.
const MOST_THREADS: usize = 4;

static LOADED: Mutex<Option<Runtime>> = Mutex::new(None);

/// What runs the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    TensorRt,
    Cuda,
    Cpu,
}

impl Provider {
    pub fn name(self) -> &'static str {
        match self {
            Self::TensorRt => "TensorRT",
            Self::Cuda => "CUDA",
            Self::Cpu => "the CPU",
        }
    }
}

/// The ONNX Runtime library. A process can load only one.
#[derive(Clone, Debug)]
pub struct Runtime {
    environment: Environment,
    pub(crate) library: PathBuf,
    /// Where TensorRT keeps the engines that it builds, which takes minutes.
    pub(crate) cache: Option<PathBuf>,
}

/// Recent releases send telemetry unless this is set when they load, whatever the API is told.
pub fn disable_telemetry() {
    if env::var_os(TELEMETRY_OFF).is_none_or(|value| value != "1") {
        // SAFETY: the program calls this before it starts a thread. `Runtime::load` asks other
        // programs to set the variable that early themselves.
        unsafe { env::set_var(TELEMETRY_OFF, "1") };
    }
}

impl Runtime {
    /// Loads `libonnxruntime.so` from `library`, or gives the one that is loaded already.
    ///
    /// It sets `ORT_DISABLE_TELEMETRY=1` unless that is set. Since C code on another thread may
    /// be reading the environment, set it yourself before you start threads.
    ///
    /// # Errors
    ///
    /// If the file is no ONNX Runtime of release 1.17 or later for this machine.
    pub fn load(library: impl AsRef<Path>) -> Result<Self, Error> {
        let (library, mut loaded) = (library.as_ref(), LOADED.lock());
        if let Some(runtime) = &*loaded {
            return Ok(runtime.clone());
        }
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::usage(format!("{} is no usable ONNX Runtime: {cause}", library.display()))
        };
        disable_telemetry();
        let builder = ort::init_from(library).map_err(|error| match &error {
            ort::LoadDynamicError::Dlopen { error, .. } => {
                unusable(std::error::Error::source(error).unwrap_or(error))
            }
            _ => unusable(&error),
        })?;
        // What matters also comes back as an error.
        let logger = Arc::new(|_, _: &str, _: &str, _: &str, text: &str| log::debug!("{text}"));
        let environment = builder.with_telemetry(false).with_logger(logger).build();
        let environment = environment.map_err(|error| unusable(&error))?;
        environment.set_log_level(LogLevel::Warning);
        Ok(loaded.insert(Self { environment, library: library.to_owned(), cache: None }).clone())
    }

    /// The providers for a GPU that the library was built with, fastest first.
    pub(super) fn gpu_providers(&self) -> Vec<Provider> {
        let all = [
            (Provider::TensorRt, ep::TensorRT::is_available()),
            (Provider::Cuda, ep::CUDA::is_available()),
        ];
        all.into_iter().filter(|(_, has)| matches!(has, Ok(true))).map(|(it, _)| it).collect()
    }

    /// `name` tells this graph from others in TensorRT's cache.
    pub(super) fn session(&self, graph: &[u8], name: &str, on: Provider) -> ort::Result<Session> {
        // TF32 is no faster on a small model, and moves its scores away from the CPU's.
        let cuda = ep::CUDA::default().with_tf32(false);
        let cuda =
            cuda.with_conv_algorithm_search(ep::cuda::ConvAlgorithmSearch::Heuristic).build();
        let tensor_rt = self.cache.iter().fold(ep::TensorRT::default(), |provider, cache| {
            provider.with_engine_cache(true).with_engine_cache_path(cache.join(name).display())
        });
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let (providers, threads) = match on {
            Provider::TensorRt => (vec![tensor_rt.build(), cuda], 1),
            Provider::Cuda => (vec![cuda], 1),
            Provider::Cpu => (Vec::new(), (cores / 2).clamp(1, MOST_THREADS)),
        };
        let providers = Vec::from_iter(providers.into_iter().map(|it| it.error_on_failure()));
        Session::builder(&self.environment)?
            .with_execution_providers(providers)?
            .with_intra_threads(threads)?
            .with_intra_op_spinning(false)?
            .commit_from_memory(graph)
    }
}
