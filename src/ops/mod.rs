//! Image operations that are safe from any thread, on an NVIDIA GPU or on the CPU.
//!
//! A [`Device`] makes [`Stream`]s, one for each thread. A stream makes [`DevicePlane`]s, and does
//! operations on [`View`]s of them in the order of the calls. On a GPU a call only queues the
//! work, and whatever comes back to the host is a [`Pending`] until it is waited for.
//!
//! ```
//! use tilewatch::ops::{Device, Rect, Size};
//!
//! let mut stream = Device::auto().stream()?;
//! let pixels: Vec<u8> = (0..64 * 48).map(|index| (index % 64) as u8).collect();
//! let plane = stream.plane_from(Size::new(64, 48), &pixels)?;
//!
//! let bright = stream.count(plane.view(), None, 60..=255)?;
//! let corner = stream.statistics(plane.region(Rect::new(0, 0, 4, 4))?, None)?;
//! assert_eq!(bright.wait()?, 4 * 48);
//! assert_eq!(corner.wait()?.unwrap().mean, 1.5);
//! # Ok::<(), tilewatch::Error>(())
//! ```
//!
//! A plane knows which streams use it. Work on it waits for earlier work of other streams that it
//! could disturb or depend on, and dropping it waits for all of them. No lock is held around a
//! launch, and nothing uses the default stream. Threads can therefore share a plane:
//!
//! ```
//! use tilewatch::ops::{Device, Size};
//!
//! let device = Device::auto();
//! let plane = device.stream()?.plane_from(Size::new(4, 1), &[0u16, 1, 2, 3])?;
//! std::thread::scope(|scope| {
//!     for low in 0..4 {
//!         let (mut stream, view) = (device.stream().unwrap(), plane.view());
//!         scope.spawn(move || {
//!             let count = stream.count(view, None, low..=3).unwrap();
//!             assert_eq!(count.wait().unwrap(), u32::from(4 - low));
//!         });
//!     }
//! });
//! # Ok::<(), tilewatch::Error>(())
//! ```
//!
//! Host memory is not a view, so this does not compile:
//!
//! ```compile_fail,E0308
//! let mut stream = tilewatch::ops::Device::auto().stream().unwrap();
//! let pixels = vec![50.0f32; 128 * 16];
//! stream.statistics::<f32>(&pixels[..], None);
//! ```
//!
//! Nor does using one stream from two threads at once:
//!
//! ```compile_fail,E0499
//! let mut stream = tilewatch::ops::Device::auto().stream().unwrap();
//! std::thread::scope(|scope| {
//!     scope.spawn(|| stream.synchronize());
//!     scope.spawn(|| stream.synchronize());
//! });
//! ```

mod api;
pub(crate) mod colour;
pub(crate) mod cpu;
pub(crate) mod crop;
pub(crate) mod cuda;
pub(crate) mod moments;
pub(crate) mod motion;
pub(crate) mod pixel;
pub(crate) mod reference;
pub(crate) mod scaling;
pub(crate) mod shift;
#[cfg(all(test, feature = "node"))]
mod tests;

pub use self::api::correlate::Correlator;
pub use self::api::device::Device;
pub use self::api::pending::Pending;
pub use self::api::pixel::{Integer, Pixel, Scalar, Subtract};
pub use self::api::plane::{DevicePlane, View, ViewMut};
pub use self::api::stream::{Backend, Stream};
pub use self::moments::Statistics;
pub use self::shift::{Correlation, Shift};
pub use crate::model::geometry::{Point, Rect, Size};
