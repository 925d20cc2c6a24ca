"""What this machine has. Importing this does not load torch."""

import shutil


def local_gpus() -> int:
    """The GPUs that this installation of torch can use."""
    if shutil.which("nvidia-smi") is None:
        return 0
    import torch

    return torch.cuda.device_count()


def tune_process(threads: int) -> None:
    """Set up a process that will do nothing but train."""
    import torch

    # Ray would leave torch with as many threads as the worker booked CPUs.
    torch.set_num_threads(threads)
    # Far-away words get attention weights so small that the processor takes a slow path for them.
    torch.set_flush_denormal(True)
