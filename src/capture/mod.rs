//! Sources, decoders and reconnection. The only user of GStreamer.
