"""What a C++ extension needs to build against `torch_polydev.h`."""

from pathlib import Path


def extension_options() -> dict[str, list[str]]:
    """Keyword arguments for `torch.utils.cpp_extension.load`.

    For a `CppExtension`, their values are its `include_dirs` and `extra_link_args`. Import
    `torch_polydev` before the extension, which then finds the libraries already loaded.
    """
    package = Path(__file__).parent
    return {
        "extra_include_paths": [str(package / "include")],
        "extra_ldflags": [
            str(package / name) for name in ("libtorch_polydev.so", "libpolydev.so.1")
        ],
    }
