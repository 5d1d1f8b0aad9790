//! Loads vendor plugins, written in C, as polydev backends.
