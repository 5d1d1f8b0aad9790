//! The user's interface, on every backend that has a driver here.

mod arguments;
mod config;
mod degradation;
mod examples;
mod futures;
mod interpreted;
mod kernels;
mod launch;
mod limit;
mod memory;
mod model;
mod plans;
mod pool;
mod released;
mod selection;
mod start_up;
mod streams;
mod totals;
mod trace;
mod weights;
mod whole;
