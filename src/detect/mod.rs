//! Rules: measurements in, events out. No I/O and no clock.
