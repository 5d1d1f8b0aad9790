//! The backend alone, through the `Device` trait, for what the core would hide or never ask.

mod faults;
mod kernels;
mod rig;
mod transfers;
