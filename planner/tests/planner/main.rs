//! The planner through its public API.

mod brute_force;
mod checker;
mod csv;
mod graph;
mod picture;
mod planning;
mod problems;
