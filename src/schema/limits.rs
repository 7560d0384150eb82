//! The most that a config may hold. `docs/configuration.md` lists these.

pub const CONFIG_BYTES: usize = 1 << 20;
pub const SECRET_FILE_BYTES: usize = 1 << 12;
/// Many times a system's whole store of certificates.
pub const CA_FILE_BYTES: u64 = 4 << 20;
/// Of one string, after its variables are replaced.
pub const STRING_BYTES: usize = 1 << 16;
pub const CAMERAS: usize = 512;
/// Of one camera. It may have as many masks again.
pub const ZONES: usize = 256;
/// Of one polygon.
pub const POINTS: usize = 1024;
/// Of one camera.
pub const RULES: usize = 256;
pub const WEBHOOKS: usize = 32;
pub const ALERTS: usize = 32;
/// Of a filter, a schedule or a command.
pub const LIST_ITEMS: usize = 512;
/// Of one webhook.
pub const HEADERS: usize = 100;
pub const NAME_CHARACTERS: usize = 100;
/// Of one camera.
pub const LINES: usize = 256;
/// Of one rule.
pub const LABELS: usize = 256;
/// Of a model.
pub const CLASSES: usize = 4096;
pub const MODEL_BYTES: usize = 1 << 30;
