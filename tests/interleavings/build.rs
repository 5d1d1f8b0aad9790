//! Sets the flag for this crate alone: in `RUSTFLAGS` it would rebuild every dependency.

fn main() {
    println!("cargo::rustc-cfg=shuttle");
    println!("cargo::rerun-if-changed=build.rs");
}
