//! Capabilities, limits, vendor quirks and degradation policy for polydev.
