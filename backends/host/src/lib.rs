//! The host backend of polydev, which needs no driver.
