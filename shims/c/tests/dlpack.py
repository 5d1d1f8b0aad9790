"""DLPack against numpy, on the device that POLYDEV_DEVICE selects. The argument is libpolydev."""

import ctypes as c
import os
import sys
import weakref
from typing import Any

import numpy as np

READ, READ_WRITE = 1, 3
INVALID_ARGUMENT, UNSUPPORTED, BUSY = 1, 6, 13
CPU, CUDA = 1, 2
size = c.c_size_t

library, libc, python = c.CDLL(sys.argv[1]), c.CDLL(None), c.pythonapi
library.polydev_last_error.restype = c.c_char_p
python.PyCapsule_New.restype = c.py_object
python.PyCapsule_GetPointer.restype = c.c_void_p
VERSIONED, USED = b"dltensor_versioned", b"used_dltensor_versioned"
UNVERSIONED, USED_UNVERSIONED = b"dltensor", b"used_dltensor"


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


def status(name: str, *args: object) -> int:
    return int(getattr(library, "polydev_" + name)(*args))


def call(name: str, *args: object) -> None:
    assert status(name, *args) == 0, library.polydev_last_error()


def make(name: str, *args: object) -> c.c_void_p:
    out = c.c_void_p()
    call(name, *args, c.byref(out))
    return out


def layout(shape: list[int], strides: list[int], first: int = 0, device: int = CPU) -> object:
    """Describes int32 elements."""
    axes = c.c_int64 * len(shape)
    where = (c.c_int32 * 2)(device, 0)
    return c.byref(
        Tensor(None, where, len(shape), 0, 32, 1, axes(*shape), axes(*strides), first * 4)
    )


def counting(context: c.c_void_p) -> c.c_void_p:
    """Memory that holds 0 to 11, current only on the device."""
    memory = make("memory_new", context, size(48))
    call("memory_write", memory, size(0), size(48), np.arange(12, dtype=np.int32).tobytes())
    make("memory_device", memory, size(0), size(48), READ_WRITE)
    return memory


def read(memory: c.c_void_p, first: int, count: int) -> list[int]:
    words = (c.c_int32 * count)()
    call("memory_read", memory, size(first), size(count * 4), words, None)
    return list(words)


class Producer:
    def __init__(self, managed: c.c_void_p, name: bytes = VERSIONED) -> None:
        self.capsule = python.PyCapsule_New(managed, name, None)

    def __dlpack__(self, **_: object) -> Any:
        return self.capsule


def to_numpy(managed: c.c_void_p, name: bytes = VERSIONED) -> Any:
    producer: Any = Producer(managed, name)
    return np.from_dlpack(producer)


def from_numpy(context: c.c_void_p, array: Any, versioned: bool) -> tuple[c.c_void_p, int]:
    capsule = c.py_object(array.__dlpack__(max_version=(1, 0) if versioned else None))
    managed = python.PyCapsule_GetPointer(capsule, VERSIONED if versioned else UNVERSIONED)
    first, name = size(), "dlpack_import" if versioned else "dlpack_import_unversioned"
    memory = make(name, context, c.c_void_p(managed), c.byref(first))
    python.PyCapsule_SetName(capsule, USED if versioned else USED_UNVERSIONED)
    return memory, first.value


def delete_on_a_native_thread(managed: c.c_void_p) -> None:
    deleter, thread = c.cast(managed, c.POINTER(c.c_void_p))[2], c.c_ulong()
    assert libc.pthread_create(c.byref(thread), None, c.c_void_p(deleter), managed) == 0
    assert libc.pthread_join(thread, None) == 0


def numpy_shares_an_export_until_it_lets_go(context: c.c_void_p) -> None:
    memory = counting(context)
    array = to_numpy(make("dlpack_export", memory, layout([2, 3], [-6, 2], 7), READ_WRITE))
    assert array.tolist() == [[7, 9, 11], [1, 3, 5]]
    assert status("memory_prefetch", memory, size(0), size(48), None) == BUSY
    array[1, 0] = -1
    del array
    make("memory_device", memory, size(0), size(48), READ_WRITE)
    assert read(memory, 0, 3) == [0, -1, 2]
    assert not to_numpy(make("dlpack_export", memory, layout([2], [1]), READ)).flags.writeable
    old = to_numpy(make("dlpack_export_unversioned", memory, layout([], [], 4)), UNVERSIONED)
    assert old.item() == 4
    for wrong in layout([13], [1]), layout([2], [-1]), layout([-1], [1]), layout([2**62], [2**62]):
        assert status("dlpack_export", memory, wrong, READ, c.byref(size())) == INVALID_ARGUMENT


def an_import_holds_the_array_until_it_is_released(context: c.c_void_p, versioned: bool) -> None:
    array = np.arange(6, dtype=np.int32)
    alive = weakref.ref(array)
    memory, first = from_numpy(context, array[:0:-2], versioned)
    assert (first, read(memory, 0, 5)) == (16, [1, 2, 3, 4, 5])
    call(
        "copy",
        make("memory_device", memory, size(4), size(4), READ_WRITE),
        b"\0" * 4,
        size(4),
        None,
    )
    make("memory_host", memory, size(0), size(20), READ)
    assert array.tolist() == [0, 1, 0, 3, 4, 5]
    del array
    assert alive() is not None
    call("memory_release", memory)
    assert alive() is None


def a_read_only_array_is_never_written(context: c.c_void_p) -> None:
    array = np.arange(2, dtype=np.int32)
    array.flags.writeable = False
    memory, _ = from_numpy(context, array, versioned=True)
    call("memory_write", memory, size(0), size(4), b"\xff" * 4)
    assert (read(memory, 0, 2), array.tolist()) == ([-1, 1], [0, 1])


def device_memory_goes_round_only_on_cuda(context: c.c_void_p) -> None:
    memory, wanted = counting(context), layout([2], [1], 3, CUDA)
    if os.environ["POLYDEV_DEVICE"] != "cuda":
        assert status("dlpack_export", memory, wanted, READ, c.byref(size())) == UNSUPPORTED
        return
    again = make("dlpack_import", context, make("dlpack_export", memory, wanted, READ_WRITE), None)
    call("memory_fill", again, size(0), size(4), b"\xff", size(1), None)
    assert read(again, 0, 2) == [-1, 4]
    call("memory_release", again)
    assert read(memory, 8, 3) == [2, -1, 4]


def exports_outlive_their_context() -> list[object]:
    """Returns an array and an unused capsule, to be alive at exit."""
    context = make("open", None)
    memory = counting(context)
    first, second, third = (make("dlpack_export", memory, layout([12], [1]), READ) for _ in "123")
    call("memory_release", memory)
    call("context_release", context)
    delete_on_a_native_thread(first)
    array = to_numpy(second)
    assert array.tolist() == list(range(12))
    return [array, Producer(third)]


def main() -> list[object]:
    context = make("open", None)
    numpy_shares_an_export_until_it_lets_go(context)
    an_import_holds_the_array_until_it_is_released(context, versioned=True)
    an_import_holds_the_array_until_it_is_released(context, versioned=False)
    a_read_only_array_is_never_written(context)
    device_memory_goes_round_only_on_cuda(context)
    return exports_outlive_their_context()


alive_at_exit = main()
