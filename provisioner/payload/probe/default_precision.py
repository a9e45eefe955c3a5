"""Stage 5: the tensor cores of Ampere and later, with TF32 left as users get it."""

import os

from .events import check

MYPY = False
if MYPY:
    from typing import Any, Dict


def check_each(arithmetic, has_tf32, prefix=""):
    # type: (Any, bool, str) -> None
    is_off = not has_tf32 or os.environ.get("NVIDIA_TF32_OVERRIDE") == "0"
    for label, element in (("default-precision", "float32"), ("float16", "float16")):
        remark = ", with TF32 off" if is_off and element == "float32" else ""
        for name, operation in (
            ("matrix product", arithmetic.rounded_product),
            ("convolution and gradient", arithmetic.rounded_convolution),
        ):
            with check(prefix + label + " " + name) as outcome:
                outcome.detail = operation(element) + remark


def run(job):
    # type: (Dict[str, Any]) -> None
    import tensorflow as tf

    from .arithmetic import Arithmetic

    # --tf1 and --keras2 turn TF32 off, and then this stage has not tried it.
    experimental = getattr(getattr(tf, "config", None), "experimental", None)
    is_enabled = getattr(experimental, "tensor_float_32_execution_enabled", lambda: True)
    check_each(Arithmetic(tf, job["device"]), is_enabled())
