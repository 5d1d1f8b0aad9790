//! The user's interface, on every backend that has a driver here.

mod config;
mod degradation;
mod examples;
mod futures;
mod kernels;
mod launch;
mod limit;
mod memory;
mod model;
mod plans;
mod pool;
mod selection;
mod streams;
mod totals;
mod trace;
mod weights;
mod whole;
