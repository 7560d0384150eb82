//! Whether GStreamer has the elements and the decoders that cameras need.

use std::env;

use super::finding::Finding;
use crate::capture::decode::nvdec::Nvdec;
use crate::capture::elements::loads;
use crate::capture::inventory::Inventory;
use crate::capture::plugins::missing_element_hint;

pub fn examine(inventory: &Inventory, jetson: bool) -> Vec<Finding> {
    let install = |package: &str| format!("sudo apt install {package}");
    let mut findings = vec![Finding::ok("gstreamer", &inventory.version)];
    for (element, package) in &inventory.missing {
        findings.push(Finding::problem(
            "gstreamer",
            format!("{element} is missing"),
            install(package),
        ));
    }
    for codec in &inventory.codecs {
        findings.push(match &codec.software_decoder {
            Some(decoder) => {
                Finding::ok("decoder", format!("{} on the CPU: {decoder}", codec.name))
            }
            None => {
                let text = format!("nothing decodes {} on the CPU", codec.name);
                Finding::problem("decoder", text, install(codec.package))
            }
        });
    }
    let desktop: Vec<_> =
        ["nvh264dec", "nvh265dec"].into_iter().filter(|name| loads(name)).collect();
    if jetson {
        findings.extend(jetson_elements());
    } else if desktop.is_empty() {
        findings.push(Finding::note("decoder", "none of NVIDIA's hardware decoders"));
    } else if let Err(cause) = Nvdec::check_library() {
        let text = format!("{} cannot be used, so the CPU decodes: {cause}", desktop.join(", "));
        findings.push(Finding::note("decoder", text));
    } else {
        findings.push(Finding::ok("decoder", format!("in hardware: {}", desktop.join(", "))));
    }
    findings
}

fn jetson_elements() -> Vec<Finding> {
    let purposes = [
        ("nvv4l2decoder", "decodes in hardware"),
        ("nvvidconv", "takes frames out of NVMM memory"),
        ("nvarguscamerasrc", "reads CSI cameras"),
    ];
    let mut findings = Vec::from(purposes.map(|(element, purpose)| match loads(element) {
        true => Finding::ok("jetson", format!("{element} {purpose}")),
        false => {
            let remedy = missing_element_hint(element).unwrap_or_default();
            Finding::problem("jetson", format!("{element}, which {purpose}, is missing"), remedy)
        }
    }));
    if env::var_os("DISPLAY").is_some() {
        let text = "DISPLAY is set; under ssh -X or VNC that breaks EGL, which CSI cameras and zero-copy need";
        findings.push(Finding::problem("jetson", text, "unset DISPLAY (the service has none)"));
    }
    findings
}
