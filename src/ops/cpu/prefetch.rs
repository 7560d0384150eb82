//! Asks for memory before it is needed. A decoded frame is seldom in this core's cache.
#![allow(unsafe_code, reason = "the instruction has no safe form")]

/// Bytes in a line of the cache.
pub const LINE: usize = 64;

/// Asks for as many samples as `samples` has, `ahead` samples further on. They need not exist.
#[inline(always)]
pub fn prefetch<T>(samples: &[T], ahead: usize) {
    for byte in (0..size_of_val(samples)).step_by(LINE) {
        let _address = samples.as_ptr().wrapping_add(ahead).cast::<i8>().wrapping_add(byte);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a hint, which never faults.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address);
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a hint, which never faults.
        unsafe {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
        }
    }
}
