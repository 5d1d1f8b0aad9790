"""ggml's own tests of a backend, which compare each op with its CPU."""

import collections
import csv
import random
import re

import pytest
from llama import run

pytestmark = pytest.mark.parametrize("device", ["opencl", "wgpu"])

# The sample has one case of each op, and one more for so many that it has.
ONE_IN = 150
# It leaves out attention of more multiplications than this, which takes minutes on lavapipe.
MOST_WORK = 10**7

# What docs/llama-cpp.md says is declined.
DECLINED = [
    r"=(iq\w+|tq\w+|q[12]_0|q[23]_K|mxfp4|nvfp4|f8_\w+)\b",
    r"^(CPY|SET_ROWS)\(.*type_dst=q[456]_K",
    r"^(SSM_SCAN|RWKV_\w+|GATED_\w+|SOLVE_TRI|LIGHTNING_INDEXER|DSV4_\w+|TOP_K_MASK|SLEEP)\(",
    r"^FLASH_ATTN_EXT\(.*n_cells",
    r"^UPSCALE\(.*(bicubic|antialias)",
    r"^POOL_\dD\(.*(k0=1,.*p0=[1-9]|k1=1,.*p1=[1-9]|k0=[23],.*p0=[23])",
    r"^CONV_3D\(.*K[DHW]=0",
]


def cases(device):
    """Those that the backend accepts, and those that it declines."""
    listed = run("test-backend-ops", "support", "-b", "polydev0", "--output", "csv", device=device)
    listed.check_returncode()
    found = {"1": [], "0": []}
    for row in csv.DictReader(listed.stdout.splitlines()):
        found[row["supported"]].append(f"{row['op_name']}({row['op_params']})")
    return found["1"], found["0"]


def is_quick(case):
    sizes = re.search(r"hsk=(\d+),hsv=(\d+),nh=(\d+),nr23=.(\d+),(\d+).,kv=(\d+),nb=(\d+)", case)
    if sizes is None:
        return True
    depth, width, heads, group, batch, keys, queries = map(int, sizes.groups())
    return (depth + width) * heads * group * batch * keys * queries <= MOST_WORK


def sample(accepted):
    by_op, seeded = collections.defaultdict(list), random.Random(0)
    for case in filter(is_quick, accepted):
        by_op[case.partition("(")[0]].append(case)
    return [it for all in by_op.values() for it in seeded.sample(all, 1 + len(all) // ONE_IN)]


def test_it_declines_only_what_the_manual_says(device):
    accepted, declined = cases(device)
    assert len(accepted) > 19_000
    assert [it for it in declined if not re.search("|".join(DECLINED), it)] == []


def test_what_it_accepts_matches_the_cpu(device, full, capsys):
    accepted, declined = cases(device)
    chosen = [] if full else ["-o", ",".join(sample(accepted))]
    ran = run("test-backend-ops", "-b", "polydev0", *chosen, device=device)
    assert ran.returncode == 0, [it for it in ran.stdout.splitlines() if "FAIL" in it] or ran.stderr
    passed, count = map(int, re.search(r"(\d+)/(\d+) tests passed", ran.stdout).groups())
    with capsys.disabled():
        print(f"\n{device}: {len(accepted)} accepted, {len(declined)} declined, {count} run")
    assert passed == count > 150
