//! Buffers that are shared out and used again once everybody has let go of them.

use std::sync::Arc;

/// Beyond this many, a buffer is freed when its last user drops it.
const KEPT: usize = 12;

pub struct Pool<T>(Vec<Arc<T>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Pool<T> {
    /// Fills an idle buffer that `fits`, or else a new one from `make`, and shares it.
    pub fn fill<E>(
        &mut self,
        fits: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Result<T, E>,
        fill: impl FnOnce(&mut T),
    ) -> Result<Arc<T>, E> {
        self.0.retain(|buffer| fits(buffer));
        for buffer in &mut self.0 {
            if let Some(idle) = Arc::get_mut(buffer) {
                fill(idle);
                return Ok(buffer.clone());
            }
        }
        let mut buffer = make()?;
        fill(&mut buffer);
        let buffer = Arc::new(buffer);
        if self.0.len() < KEPT {
            self.0.push(buffer.clone());
        }
        Ok(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_used_again_only_when_it_is_idle_and_fits() {
        let mut pool = Pool::default();
        let mut take = |length: usize| {
            let count_uses = |buffer: &mut Vec<u8>| buffer[0] += 1;
            pool.fill(|buffer| buffer.len() == length, || Ok::<_, ()>(vec![0; length]), count_uses)
                .unwrap()
        };
        let held = take(4);
        assert_eq!(take(4)[0], 1);
        assert_eq!(take(4)[0], 2);
        assert_eq!(held[0], 1);
        assert_eq!(*take(2), [1, 0]);
    }
}
