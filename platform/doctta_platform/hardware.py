"""What this machine has. Importing this does not load torch."""

import ctypes
import os
import platform
import shutil

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def local_gpus() -> int:
    """The GPUs that this installation of torch can use."""
    if shutil.which("nvidia-smi") is None:
        return 0
    import torch

    return torch.cuda.device_count()


def default_preset() -> str:
    return "gpu" if local_gpus() else "laptop"


def tune_process(threads: int) -> None:
    """Set up a process that will do nothing but train."""
    import torch

    # Packed batches almost never repeat a shape, so oneDNN's caches of kernels would only fill up.
    os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = os.environ["LRU_CACHE_CAPACITY"] = "16"
    # Ray sets the threads only where OMP_NUM_THREADS is unset.
    torch.set_num_threads(threads)
    # Far-away words get attention weights so small that the processor takes a slow path for them.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory for the next step: glibc would hand each large tensor back to the
        # kernel, and every step would pay to fault the same pages in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
