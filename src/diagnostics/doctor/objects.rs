//! Whether objects can be found here, on what, and how fast.

use super::finding::Finding;
use crate::analyzer::objects::LOOK_INTERVAL;
use crate::analyzer::objects::detector::{Detector, Model};
use crate::config::objects::ObjectSettings;
use crate::config::settings::Loaded;
use crate::model::error::Error;
use crate::node::objects::{self, Download, runtime};
use crate::ops::cuda::Gpu;

/// A model is downloaded only for a config whose rules need it.
pub fn examine(config: Option<&Loaded>, gpu: Option<&Gpu>) -> Vec<Finding> {
    let usual = ObjectSettings::default();
    let settings = config.map_or(&usual, |it| &it.settings.objects);
    let needing = config.filter(|it| objects::is_needed(&it.settings));
    if needing.is_none() && runtime::find(settings.runtime.as_deref()).is_none() {
        let text = "no ONNX Runtime; for object rules, run `tilewatch install-runtime`";
        return vec![Finding::note("runtime", text)];
    }
    let fault = |subject, error: Error, remedy| match needing {
        Some(_) => Finding::problem(subject, error.to_string(), remedy),
        None => Finding::note(subject, error.to_string()),
    };
    let mut findings = match runtime::load(settings.runtime.as_deref()) {
        Ok(runtime) => vec![Finding::ok("runtime", runtime.library.display().to_string())],
        Err(error) => {
            let remedy = "Run `tilewatch install-runtime`, or correct `runtime` or ORT_DYLIB_PATH.";
            return vec![fault("runtime", error, remedy)];
        }
    };
    let model = match needing {
        Some(loaded) => objects::prepare(loaded, Download::IfMissing),
        None => objects::load(settings, Download::Never),
    };
    let name = settings.model.to_string();
    match model.and_then(|model| model.map(|it| try_out(it, &name, gpu)).transpose()) {
        Ok(Some(found)) => findings.extend(found),
        Ok(None) => findings
            .push(Finding::note("detector", format!("{name} is downloaded when a rule needs it"))),
        Err(error) => {
            findings.push(fault("detector", error, "Check [objects], and the rules' `labels`."))
        }
    }
    findings
}

fn try_out(model: Model, name: &str, gpu: Option<&Gpu>) -> Result<Vec<Finding>, Error> {
    let mut detector = Detector::new(model.clone(), gpu)?;
    let times = detector.time()?;
    let rate =
        times.iter().map(|(batch, time)| *batch as f64 / time.as_secs_f64()).fold(0.0, f64::max);
    let times =
        times.iter().map(|(batch, time)| format!("{:.1} ms for {batch}", time.as_secs_f64() * 1e3));
    let text = format!(
        "{name} ({model:?}) on {}: {}, or {rate:.0} regions a second; a camera with motion needs {:.0} or more",
        detector.provider.name(),
        Vec::from_iter(times).join(", "),
        LOOK_INTERVAL.as_secs_f64().recip(),
    );
    let notes = detector.passed_over.iter().map(|reason| Finding::note("detector", reason));
    Ok(notes.chain([Finding::ok("detector", text)]).collect())
}
