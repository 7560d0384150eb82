//! One session of the runtime, for batches of one size.
#![allow(unsafe_code, reason = "the runtime reads our device memory")]

use ort::memory::{AllocationDevice, AllocatorType, MemoryInfo, MemoryType};
use ort::session::{Session, SessionInputValue};
use ort::value::{Shape, Tensor, TensorRef, TensorRefMut};

use super::model::Inputs;
use crate::ops::cuda::DeviceBuffer;

/// A whole batch, complete by the time that it is given.
#[derive(Clone, Copy)]
pub enum Pixels<'a> {
    Host(&'a [f32]),
    Device(&'a DeviceBuffer),
}

pub struct Output<'a> {
    pub shape: Vec<usize>,
    pub values: &'a [f32],
}

pub struct Network {
    session: Session,
    inputs: Inputs,
    pub batch: usize,
}

impl Network {
    pub fn new(session: Session, inputs: Inputs, batch: usize) -> Self {
        Self { session, inputs, batch }
    }

    /// Gives `read` the outputs that hold floats.
    pub fn run<T>(&mut self, pixels: Pixels, read: impl FnOnce(&[Output]) -> T) -> ort::Result<T> {
        let Inputs { image, size, mask } = &self.inputs;
        let shape = [self.batch as i64, 3, size.height.into(), size.width.into()];
        let floats = self.batch * 3 * size.area();
        let tensor: SessionInputValue = match pixels {
            Pixels::Host(values) => TensorRef::from_array_view((shape, &values[..floats]))?.into(),
            Pixels::Device(buffer) => {
                assert!(buffer.size() >= floats * size_of::<f32>());
                let (device, allocator) = (AllocationDevice::CUDA, AllocatorType::Device);
                let memory = MemoryInfo::new(device, 0, allocator, MemoryType::Default)?;
                // SAFETY: the buffer is large enough, and `run` is done with it when it returns.
                unsafe {
                    TensorRefMut::<f32>::from_raw(memory, buffer.address() as _, Shape::new(shape))?
                }
                .into()
            }
        };
        let mut inputs = vec![(image.as_str(), tensor)];
        if let Some((name, size)) = mask {
            let shape = [self.batch, size.height as usize, size.width as usize];
            let ones = Tensor::from_array((shape, vec![1_i64; self.batch * size.area()]))?;
            inputs.push((name, ones.into()));
        }
        let outputs = self.session.run(inputs)?;
        let floats = (0..outputs.len()).filter_map(|index| {
            let (shape, values) = outputs[index].try_extract_tensor::<f32>().ok()?;
            Some(Output { shape: shape.iter().map(|&it| it as usize).collect(), values })
        });
        Ok(read(&Vec::from_iter(floats)))
    }
}
