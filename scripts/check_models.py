"""Compares `polydev demo` with numpy on real models, with all capabilities and with few.

    check_models.py POLYDEV DEVICES MODEL...

POLYDEV is the program, DEVICES a list with commas, and each MODEL a safetensors file or the name
of a model on Hugging Face. It needs numpy, safetensors and huggingface_hub.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

WEAK = "pinned-memory,async-copy,unified-memory"


def demo(program: str, path: str, device: str, disable: str) -> Any:
    environment = {**os.environ, "POLYDEV_DISABLE": disable, "POLYDEV_ON_UNSUPPORTED": "allow"}
    command = [program, "demo", path, "--json", "--device", device]
    return json.loads(subprocess.check_output(command, env=environment))


def check(program: str, devices: list[str], model: str) -> bool:
    path = model if Path(model).exists() else hf_hub_download(model, "model.safetensors")
    floats = {name: it for name, it in load_file(path).items() if it.dtype.kind == "f" and it.size}
    expected = {
        name: (it.min(), it.max(), it.mean(dtype=np.float64), np.abs(it).mean(dtype=np.float64))
        for name, it in floats.items()
    }
    total = sum(it.nbytes for it in floats.values())
    all_match = True
    for device in devices:
        for disable in ("", WEAK):
            report = demo(program, path, device, disable)
            rows = {row["name"]: row for row in report["tensors"]}
            matches = rows.keys() == expected.keys()
            worst = 0.0
            for name in rows.keys() & expected.keys():
                low, high, mean, scale = expected[name]
                matches &= (rows[name]["min"], rows[name]["max"]) == (float(low), float(high))
                worst = max(worst, abs(rows[name]["mean"] - mean) / (scale or 1))
            uploaded = report["stats"]["bytes_uploaded"]
            matches &= worst < 1e-5 and (not disable or uploaded == total)
            degraded = ", ".join(it["capability"] for it in report["degradations"]) or "nothing"
            print(
                f"{'ok  ' if matches else 'FAIL'} {model} on {report['device']}:",
                f"{len(rows)} tensors, mean within {worst:.0e},",
                f"uploaded {uploaded} of {total} bytes, degraded {degraded}",
            )
            all_match &= matches
    return all_match


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    results = [check(sys.argv[1], sys.argv[2].split(","), model) for model in sys.argv[3:]]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
