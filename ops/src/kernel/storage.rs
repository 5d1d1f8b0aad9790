//! The WGSL through which a kernel reaches an operand's memory, whatever its type and size.

use polydev_opset::Element;

use super::Arithmetic;
use super::declaration::{Mode, Storage};

/// The functions that load and store the operand `name` as `number`.
///
/// `load_NAME_after(i, j)` loads element `i + j`. A compiler can see that such loads are neighbours only
/// if it knows that the sum cannot wrap, which a mask tells it.
pub(super) fn accessors(name: &str, number: Arithmetic, storage: Option<Storage>) -> String {
    let neighbour = match storage {
        Some(Storage { element, pages: 1, mode: Mode::Read, .. }) if unit_bytes(element) >= 4 => {
            let place =
                format!("((i + p.{name}_page0_lead / {}u) & 0x7fffffffu) + j", unit_bytes(element));
            Arithmetic::of(element).convert(&format!("{name}_page0[{place}]"), number)
        }
        _ => format!("load_{name}(i + j)"),
    };
    let after = format!(
        "fn load_{name}_after(i: u32, j: u32) -> {} {{ return {neighbour}; }}\n",
        number.name()
    );
    after + &single_accessors(name, number, storage)
}

fn single_accessors(name: &str, number: Arithmetic, storage: Option<Storage>) -> String {
    let (kind, upper) = (number.name(), name.to_uppercase());
    let (load, store) = (
        format!("fn load_{name}(i: u32) -> {kind}"),
        format!("fn store_{name}(i: u32, value: {kind})"),
    );
    let Some(storage @ Storage { element, .. }) = storage else {
        return format!(
            "const HAS_{upper} = false;\n{load} {{ return {kind}(); }}\n{store} {{}}\n"
        );
    };
    let own = Arithmetic::of(element);
    let mut text = format!("const HAS_{upper} = true;\n");
    let rounded = own.convert(&number.round("value", element), number);
    text += &format!("fn as_stored_in_{name}(value: {kind}) -> {kind} {{ return {rounded}; }}\n");

    let (bits, value) = (8 * unit_bytes(element), number.convert_for("value", element));
    let (word, shift) = (format!("at / {}u", 32 / bits.min(32)), format!("at * {bits}u % 32u"));
    let mask = format!("{:#x}u", u32::MAX >> (32 - bits.min(32)));
    let mut function = |head: &str, body: &dyn Fn(&str) -> String| {
        text += &format!("{head} {{\n{}}}\n", on_each_page(name, storage, body));
    };
    if storage.mode == Mode::Shared {
        let old = own.convert(&format!("decode_{element}((old >> shift) & {mask})"), number);
        let new = number.convert_for(&format!("updated({old}, value)"), element);
        function(&format!("fn update_{name}(i: u32, value: {kind})"), &|page| {
            format!(
                "let shift = {shift};
        var old = atomicLoad(&{page}[{word}]);
        loop {{
            let bits = (old & ~({mask} << shift)) | (encode_{element}({new}) << shift);
            let outcome = atomicCompareExchangeWeak(&{page}[{word}], old, bits);
            if outcome.exchanged {{ return; }}
            old = outcome.old_value;
        }}"
            )
        });
    } else if bits >= 32 {
        function(&load, &|page| format!("return {};", own.convert(&format!("{page}[at]"), number)));
        function(&store, &|page| format!("{page}[at] = {value}; return;"));
    } else if storage.mode == Mode::Read {
        function(&format!("fn unit_of_{name}(i: u32) -> u32"), &|page| {
            format!("return ({page}[{word}] >> ({shift})) & {mask};")
        });
        let decoded = match element.is_quantised() {
            true => format!("{element}_of_{name}(i)"),
            false => format!("decode_{element}(unit_of_{name}(i))"),
        };
        text += &format!("{load} {{ return {}; }}\n", own.convert(&decoded, number));
        text += &include_str!("wgsl/blocks.wgsl").replace('$', name);
        if bits == 16 {
            text += &run_accessors(name, storage);
        }
    } else {
        function(&store, &|page| {
            let bits = format!("encode_{element}({value}) << ({shift})");
            format!("gather_in_{page}({word}, {bits}, {mask} << ({shift})); return;")
        });
        for page in pages(name, storage) {
            text += &include_str!("wgsl/partial.wgsl").replace('$', &page);
        }
    }
    text
}

/// `load_NAME_run(i)`, for an operand that is addressed in pairs of bytes. `wgsl/runs.wgsl` decodes
/// the 16 bytes that `words_of_NAME` gives from any such unit.
fn run_accessors(name: &str, Storage { element, pages, .. }: Storage) -> String {
    let words = match pages {
        1 => include_str!("wgsl/words.wgsl"),
        _ => include_str!("wgsl/paged_words.wgsl"),
    };
    let load = format!("fn load_$_run(i: u32) -> Run {{ return {element}_run_of_$(i); }}\n");
    [words, include_str!("wgsl/runs.wgsl"), &load].concat().replace('$', name)
}

/// The elements that `load_NAME_run` gives.
pub(crate) const RUN: usize = 32;

/// Whether operands of this type have that function.
pub(crate) fn has_runs(element: Element) -> bool {
    element.is_quantised() || matches!(element, Element::F16 | Element::BF16)
}

/// What a kernel must call when it has finished storing to the operand.
pub(super) fn flushes(name: &str, storage: Storage) -> impl Iterator<Item = String> {
    let is_written = matches!(storage.mode, Mode::Write | Mode::Update);
    let is_gathered = is_written && storage.element.block_bytes() < 4;
    pages(name, storage).filter(move |_| is_gathered).map(|page| format!("flush_{page}();"))
}

/// The names of the operand's bindings.
pub(super) fn pages(name: &str, storage: Storage) -> impl Iterator<Item = String> {
    (0..storage.pages).map(move |page| format!("{name}_page{page}"))
}

/// The type of a binding's elements. Parts of words are written atomically, to spare their neighbours.
pub(super) fn bound_type(storage: Storage) -> &'static str {
    match (storage.mode, unit_bytes(storage.element)) {
        (Mode::Shared, _) | (Mode::Write | Mode::Update, ..4) => "atomic<u32>",
        (_, ..4) => "u32",
        _ if matches!(storage.element, Element::I64 | Element::U64) => "vec2u",
        _ => Arithmetic::of(storage.element).name(),
    }
}

/// The size of what is addressed in memory. A block format is read in pairs of bytes.
pub(super) fn unit_bytes(element: Element) -> usize {
    if element.is_quantised() { 2 } else { element.block_bytes() }
}

/// Runs `body`, which returns, with `at` as the place of unit `i` in the page that holds it.
fn on_each_page(name: &str, storage: Storage, body: &dyn Fn(&str) -> String) -> String {
    let size = unit_bytes(storage.element);
    let mut text = String::new();
    for (index, page) in pages(name, storage).enumerate().collect::<Vec<_>>().into_iter().rev() {
        let first = index * storage.page_bytes as usize / size;
        let (test, unit) = match first {
            0 => (String::new(), "i".into()),
            _ => (format!("if i >= {first}u "), format!("i - {first}u")),
        };
        let at = format!("let at = {unit} + p.{page}_lead / {size}u;");
        text += &format!("    {test}{{\n        {at}\n        {}\n    }}\n", body(&page));
    }
    text
}
