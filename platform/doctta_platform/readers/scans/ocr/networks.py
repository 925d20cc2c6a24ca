"""The network that finds lines of text and the one that reads them."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from doctta_platform.errors import UserError

MISSING = "OCR is not installed; in a clone, run pip install '.[ocr]'"

Pixels = NDArray[np.uint8]
"""[height, width, blue green red]"""

_MOST_THREADS = 8


def is_installed() -> bool:
    return all(map(find_spec, ("rapidocr", "onnxruntime", "cv2")))


def threads() -> int:
    from loky import cpu_count

    given = os.environ.get("OMP_NUM_THREADS", "")
    return int(given) if given.isdecimal() and int(given) else min(int(cpu_count()), _MOST_THREADS)


def run(network: Literal["det", "rec"], pixels: Pixels) -> NDArray[np.float32]:
    image = pixels.transpose(2, 0, 1)[None].astype(np.float32, order="C") / 127.5 - 1
    output: NDArray[np.float32] = _session(network).run(None, {"x": image})[0][0]
    return output


@cache
def alphabet() -> list[str]:
    """The recogniser's classes: CTC's blank, its characters, and the space."""
    listed = _session("rec").get_modelmeta().custom_metadata_map["character"]
    return ["", *listed.splitlines(), " "]


@cache
def _session(network: Literal["det", "rec"]) -> Any:
    # ONNX Runtime would otherwise report to its makers. It reads this as it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    package = find_spec("rapidocr")
    file = Path(str(package and package.origin)).parent / f"models/PP-OCRv6_{network}_small.onnx"
    if not file.is_file():
        raise UserError("this RapidOCR lacks our models; in a clone, run pip install '.[ocr]'")
    options = onnxruntime.SessionOptions()
    # A line is too small to share out, so lines are read side by side instead.
    options.intra_op_num_threads = threads() if network == "det" else 1
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The detector's weights lead to numbers so small that the processor takes a slow path for them.
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
