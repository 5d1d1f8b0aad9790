//! Gives the shared library the name under which it is installed.

fn main() {
    let target = |key| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("VENDOR") == "apple" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libpolydev.1.dylib");
    } else if target("FAMILY") == "unix" {
        // It is never unloaded, since drivers' threads and exit handlers run its code.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpolydev.so.1,-z,nodelete");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
