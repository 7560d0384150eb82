//! Cross-correlation and phase correlation by FFT, with plans that are made once.

use std::sync::Arc;

use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::real_moments;
use crate::model::geometry::{Point, Size};
use crate::model::plane::Plane;
use crate::ops::shift::{Correlation, Shift, usable_deviation};

/// Plans and buffers for images of one size. Correlating allocates nothing.
pub struct Correlator {
    transform: Transform,
    /// Column by column, without the frequencies that mirror others.
    spectra: [Vec<Complex32>; 2],
}

impl Correlator {
    pub fn new(size: Size) -> Self {
        let transform = Transform::new(size);
        let spectrum = vec![Complex32::ZERO; transform.bins.len() * size.height as usize];
        Self { transform, spectra: [spectrum.clone(), spectrum] }
    }

    /// How far the content of `first` has moved in `second`. No window is applied, so taper
    /// images whose edges do not meet. `None` if a pixel is not finite or an image is flat.
    pub fn correlate(
        &mut self,
        kind: Correlation,
        first: Plane<f32>,
        second: Plane<f32>,
    ) -> Option<Shift> {
        let size = self.transform.size;
        assert!(first.size == size && second.size == size);
        let deviation = |plane| usable_deviation(real_moments(plane, None), size);
        let deviations = deviation(first)? * deviation(second)?;
        let [product, other] = &mut self.spectra;
        self.transform.forward(first, product);
        self.transform.forward(second, other);
        let scale = 1.0 / size.area() as f32;
        for (a, b) in product.iter_mut().zip(other) {
            *a = match kind {
                Correlation::Cross => (*a * scale).conj() * (*b * scale),
                Correlation::Phase => unit(*a * scale).conj() * unit(*b * scale),
            };
        }
        // The means say nothing about a shift.
        product[0] = Complex32::ZERO;
        let (height, peak) = self.transform.peak_of_inverse(product)?;
        Some(Shift::at(peak, size, kind.strength(height, size, deviations)))
    }
}

fn unit(value: Complex32) -> Complex32 {
    let square = value.norm_sqr();
    if square >= f32::MIN_POSITIVE { value / square.sqrt() } else { Complex32::ZERO }
}

/// A real FFT in two dimensions.
struct Transform {
    size: Size,
    rows: Arc<dyn RealToComplex<f32>>,
    rows_back: Arc<dyn ComplexToReal<f32>>,
    columns: Arc<dyn Fft<f32>>,
    columns_back: Arc<dyn Fft<f32>>,
    /// One row, as pixels and as frequencies.
    pixels: Vec<f32>,
    bins: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Transform {
    fn new(size: Size) -> Self {
        let (width, height) = (size.width as usize, size.height as usize);
        let (mut real, mut complex) = (RealFftPlanner::new(), FftPlanner::new());
        let (rows, rows_back) = (real.plan_fft_forward(width), real.plan_fft_inverse(width));
        let columns = complex.plan_fft_forward(height);
        let columns_back = complex.plan_fft_inverse(height);
        let scratch = (rows.get_scratch_len().max(rows_back.get_scratch_len()))
            .max(columns.get_inplace_scratch_len().max(columns_back.get_inplace_scratch_len()));
        Self {
            size,
            pixels: rows.make_input_vec(),
            bins: rows.make_output_vec(),
            scratch: vec![Complex32::ZERO; scratch],
            rows,
            rows_back,
            columns,
            columns_back,
        }
    }

    fn forward(&mut self, plane: Plane<f32>, spectrum: &mut [Complex32]) {
        let height = self.size.height as usize;
        for y in 0..height {
            self.pixels.copy_from_slice(plane.row(y as u32));
            self.rows
                .process_with_scratch(&mut self.pixels, &mut self.bins, &mut self.scratch)
                .expect("the buffers were made for this plan");
            for (column, bin) in spectrum.chunks_mut(height).zip(&self.bins) {
                column[y] = *bin;
            }
        }
        self.columns.process_with_scratch(spectrum, &mut self.scratch);
    }

    /// The first highest point of the inverse, which is not divided by the number of pixels.
    fn peak_of_inverse(&mut self, spectrum: &mut [Complex32]) -> Option<(f32, Point)> {
        let height = self.size.height as usize;
        self.columns_back.process_with_scratch(spectrum, &mut self.scratch);
        let mut peak = (f32::NEG_INFINITY, Point::default());
        for y in 0..height {
            for (column, bin) in spectrum.chunks(height).zip(&mut self.bins) {
                *bin = column[y];
            }
            // Only rounding gave these an imaginary part, and the plan refuses one.
            self.bins[0].im = 0.0;
            if self.size.width.is_multiple_of(2) {
                self.bins[self.size.width as usize / 2].im = 0.0;
            }
            self.rows_back
                .process_with_scratch(&mut self.bins, &mut self.pixels, &mut self.scratch)
                .expect("the buffers were made for this plan");
            for (x, &value) in self.pixels.iter().enumerate() {
                if value > peak.0 {
                    peak = (value, Point { x: x as u32, y: y as u32 });
                }
            }
        }
        peak.0.is_finite().then_some(peak)
    }
}
