//! A simulated CUDA driver for tests.
