//! TOML and flags, checked once and turned into settings.
