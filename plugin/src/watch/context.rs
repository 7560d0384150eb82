//! Agrees with the pipeline's other elements on one CUDA context.

use gstreamer as gst;
use gstreamer::prelude::*;
use tilewatch::analyzer::BackendChoice;
use tilewatch::element::Cuda;

use crate::CAT;

/// The pipeline's context if it has one. Otherwise the primary one, which then becomes the
/// pipeline's, so that decoders deliver into it. `None` stands for the CPU.
pub fn choose(
    element: &gst::Element,
    backend: BackendChoice,
) -> Result<Option<Cuda>, gst::ErrorMessage> {
    if backend == BackendChoice::Cpu {
        return Ok(None);
    }
    if element.context(Cuda::CONTEXT_TYPE).is_none() {
        // A bin or the program answers before this returns.
        let _ = element.post_message(
            gst::message::NeedContext::builder(Cuda::CONTEXT_TYPE).src(element).build(),
        );
    }
    let theirs = element.context(Cuda::CONTEXT_TYPE).map(|context| Cuda::of_pipeline(&context));
    match &theirs {
        Some(Ok(cuda)) => return Ok(Some(cuda.clone())),
        Some(Err(cause)) => gst::warning!(CAT, obj = element, "{cause}"),
        None => {}
    }
    let cuda = match Cuda::primary() {
        Ok(cuda) => cuda,
        Err(cause) if backend == BackendChoice::Cuda => {
            return Err(gst::error_msg!(gst::LibraryError::Init, ("{cause}")));
        }
        Err(cause) => {
            gst::info!(CAT, obj = element, "using the CPU: {cause}");
            return Ok(None);
        }
    };
    if let Some(context) = cuda.for_elements().filter(|_| theirs.is_none()) {
        element.set_context(context);
        let _ = element
            .post_message(gst::message::HaveContext::builder(context.clone()).src(element).build());
    }
    Ok(Some(cuda))
}

/// A neighbour that asks for a context gets one, also before this element has started.
pub fn answer(element: &gst::Element, query: &mut gst::QueryRef) -> bool {
    match query.view_mut() {
        gst::QueryViewMut::Context(query) if query.context_type() == Cuda::CONTEXT_TYPE => {
            let _ = choose(element, BackendChoice::Auto);
            element.context(Cuda::CONTEXT_TYPE).map(|it| query.set_context(&it)).is_some()
        }
        _ => false,
    }
}
