"""Lists what programs can depend on in a source tree, or checks that nothing released has gone.

    interface.py TREE POLYDEV                 prints the interface, one fact on each line
    interface.py TREE POLYDEV RELEASED.txt    fails unless it still has every fact of that list

POLYDEV is the tree's `polydev` program. The Rust items and the C symbols come from the tree's own
lists, which other tests keep true.
"""

import ast
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

WORKLOAD = "benches/workloads/resnet18_infer_b8.csv"
RUNS = {
    "devices": [],
    "demo": [],
    "check": ["--operators", "rotary"],
    "bench": ["--quick"],
    "tune": ["--only", "rotary"],
    "replay": [WORKLOAD],
    "plan": [WORKLOAD],
}


def rust(tree: Path) -> Iterator[str]:
    """An item keeps its public path. The types in its signature lose their private modules."""
    for listing in sorted(tree.glob("api/*.txt")):
        for line in listing.read_text().splitlines():
            own = re.match(r"(#\[.*?\] )*pub (\w+ )*[\w:]+", line)
            end = own.end() if own else 0
            yield "rust " + line[:end] + re.sub(r"\b([a-z_0-9]+::)+(?=[A-Z])", "", line[end:])


def c(tree: Path) -> Iterator[str]:
    yield from (f"c symbol {it}" for it in (tree / "shims/c/symbols.txt").read_text().split())
    headers = [tree / "shims/c/include/polydev.h", *tree.glob("backends/plugin/include/*vendor.h")]
    headers += tree.glob("shims/c/include/polydev_operators.h")
    text = re.sub(r"//.*", "", "".join(header.read_text() for header in headers))
    yield from (f"c constant {it}" for it in re.findall(r"#define (POLYDEV_\w+ \d.*)", text))
    yield from (f"c constant {it}" for it in re.findall(r"(POLYDEV_\w+ = \d+)", text))
    functions = re.findall(r"^\w[\w *]*\bpolydev_\w+\([^;{]*\);", text, re.M)
    yield from ("c function " + " ".join(it.split()) for it in functions)

    lines = []
    for body, name in re.findall(r"typedef struct \w+ \{(.*?)\} (\w+);", text, re.S):
        lines.append(f'printf("c struct {name} has %zu bytes\\n", sizeof({name}));')
        for member in body.split(";")[:-1]:
            field = (re.findall(r"\(\*(\w+)\)", member) or re.findall(r"(\w+)(?:\[.*)?$", member))[
                0
            ]
            declared = " ".join(member.split())
            place = f"offsetof({name}, {field})"
            lines.append(f'printf("c field of {name} at %zu: {declared}\\n", {place});')
    source = "".join(f'#include "{it}"\n' for it in [*headers, "stdio.h"])
    with tempfile.TemporaryDirectory() as folder:
        program = f"{source}int main(void) {{ {' '.join(lines)} }}"
        subprocess.run(["cc", "-xc", "-", "-o", f"{folder}/a"], input=program.encode(), check=True)
        yield from subprocess.check_output(f"{folder}/a", text=True).splitlines()


def members(prefix: str, nodes: list[ast.stmt]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            yield f"{prefix}{node.name}"
            for place, argument in enumerate(node.args.args):
                yield f"{prefix}{node.name} takes {argument.arg} at {place}"
        elif isinstance(node, ast.ClassDef):
            yield from members(f"{prefix}{node.name}.", node.body)
        elif isinstance(node, ast.AnnAssign):
            yield f"{prefix}{ast.unparse(node.target)}"


def python(tree: Path) -> Iterator[str]:
    files = sorted(tree.glob("shims/torch/torch_polydev/*.py"))
    modules = {file.stem: ast.parse(file.read_text()).body for file in files}
    public = set()
    for module, nodes in modules.items():
        for node in nodes:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                names = ast.literal_eval(node.value)
                public.update(names)
                yield from (f"python {module} exports {name}" for name in names)
    defined = [it for nodes in modules.values() for it in nodes if getattr(it, "name", 0) in public]
    yield from (it for it in members("python ", defined) if not re.search(r"\._[a-z]", it))


def fields(path: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from fields(f"{path}.{key}", inner)
    elif isinstance(value, list):
        yield f"{path} is a list"
        for inner in value:
            yield from fields(f"{path}[]", inner)
    else:
        kinds = {bool: "a flag", str: "text", int: "a number", float: "a number"}
        yield f"{path} is {kinds.get(type(value), 'null')}"


def command(tree: Path, program: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as cache:
        # With no driver in sight, the lists of backends that were passed over have items.
        variables = {"PATH": os.environ["PATH"], "POLYDEV_CACHE_DIR": cache}
        variables |= {
            "OCL_ICD_VENDORS": cache,
            "VK_ICD_FILENAMES": cache,
            "CUDA_VISIBLE_DEVICES": "",
        }
        variables |= {"POLYDEV_AUTOCOMPARE": "summar*", "POLYDEV_ON_UNSUPPORTED": "allow"}

        def run(*arguments: str) -> str:
            return subprocess.check_output(
                [program, *arguments], cwd=tree, env=variables, text=True
            )

        listed = run("--help").partition("Commands:")[2].partition("Options:")[0]
        for name in re.findall(r"^  (?!help)(\w+)", listed, re.M):
            flags = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", run(name, "--help"), re.M)
            flags = [flag for pair in flags for flag in pair if flag]
            yield from (f"flag {name} {flag}" for flag in flags)
            if name in RUNS:
                arguments = RUNS[name] if name != "check" or "--operators" in flags else []
                yield from fields(f"json {name}", json.loads(run(name, "--json", *arguments)))


def broken(released: set[str], now: set[str]) -> Iterator[str]:
    """A struct may grow only if it states its own size, and only beyond its old padding."""
    sizes = {}
    for fact in sorted(released):
        struct = re.fullmatch(r"c struct (\w+) has (\d+) bytes", fact)
        if struct:
            sizes[struct[1]] = int(struct[2])
            if any(re.match(f"c field of {struct[1]} .* struct_size$", it) for it in released):
                continue
        if fact not in now:
            yield f"gone: {fact}"
    for fact in sorted(now - released):
        field = re.match(r"c field of (\w+) at (\d+): (?!.* unused$)", fact)
        if field and int(field[2]) < sizes.get(field[1], 0):
            yield f"in bytes that an older program may have left undefined: {fact}"


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    tree, program = Path(sys.argv[1]).resolve(), os.path.abspath(sys.argv[2])
    facts = {*rust(tree), *c(tree), *python(tree), *command(tree, program)}
    if len(sys.argv) == 3:
        print("\n".join(sorted(facts)))
    elif faults := list(broken(set(Path(sys.argv[3]).read_text().splitlines()), facts)):
        sys.exit("\n".join(["This would break programs written for an earlier release:", *faults]))


if __name__ == "__main__":
    main()
