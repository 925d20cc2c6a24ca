"""What this machine has. Importing this does not load torch."""

import ctypes
import os
import platform
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
# Torch's seed is the whole process's, so jobs in two threads would disturb each other.
_ONE_AT_A_TIME = threading.Lock()


def local_gpus() -> int:
    """The GPUs that this installation of torch can use."""
    if shutil.which("nvidia-smi") is None:
        return 0
    import torch

    return torch.cuda.device_count()


def default_preset() -> str:
    return "gpu" if local_gpus() else "laptop"


def tune_process(threads: int) -> None:
    """Set up a process, and the thread that calls this, to do nothing but run a network."""
    import torch

    # Packed batches almost never repeat a shape, so oneDNN's caches of kernels would only fill up.
    os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = os.environ["LRU_CACHE_CAPACITY"] = "16"
    # Ray sets the threads only where OMP_NUM_THREADS is unset.
    torch.set_num_threads(threads)
    # Far-away words get attention weights so small that the processor takes a slow path for them.
    torch.set_flush_denormal(True)
    # Keep freed memory for the next step: glibc would hand each large tensor back to the
    # kernel, and every step would pay to fault the same pages in again.
    _set_allocator(most_mappings=0, trim_above=2**31 - 1)


@contextmanager
def tuned_process(threads: int) -> Iterator[None]:
    """For a process that is the user's own: its threads, seed and allocator are put back."""
    import torch

    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with _ONE_AT_A_TIME, torch.random.fork_rng(gpus):
        before = torch.get_num_threads()
        tune_process(threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)
            _set_allocator(most_mappings=65536, trim_above=2**17)


def _set_allocator(most_mappings: int, trim_above: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, most_mappings)
        libc.mallopt(_M_TRIM_THRESHOLD, trim_above)


def is_out_of_memory(error: Exception) -> bool:
    import torch

    # Torch has no class for the last.
    is_known = isinstance(error, torch.OutOfMemoryError | MemoryError)
    return is_known or "DefaultCPUAllocator" in str(error)


def cpu_has_bfloat16() -> bool:
    import torch

    return torch.cpu._is_avx512_bf16_supported()


def cpu_has_vnni() -> bool:
    import torch

    return torch.cpu._is_vnni_supported()


def int8_is_fast() -> bool:
    """In ONNX Runtime."""
    import torch

    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def processor_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
