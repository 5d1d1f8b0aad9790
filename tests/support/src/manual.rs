//! The Rust in the README and under `docs/`, run as doctests.

macro_rules! pages {
    ($($page:ident),*) => {$(
        #[doc = include_str!(concat!("../../../docs/", stringify!($page), ".md"))]
        mod $page {}
    )*};
}

#[doc = include_str!("../../../README.md")]
mod readme {}

pages!(
    capabilities,
    configuration,
    embedding,
    kernels,
    memory,
    migrating,
    operators,
    planning,
    reliability,
    vendors,
    wgsl
);
