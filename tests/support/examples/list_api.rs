//! Prints the public items of one crate, from rustdoc's JSON. `scripts/public-api` runs it.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: list_api CRATE.json")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    api.items().for_each(|item| println!("{item}"));
    Ok(())
}
