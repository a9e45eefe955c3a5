"""Stage 4: TensorFlow's arithmetic on one GPU, with soft placement off."""

from .events import check

MYPY = False
if MYPY:
    from typing import Any, Dict


def run(job):
    # type: (Dict[str, Any]) -> None
    import tensorflow as tf

    from .arithmetic import Arithmetic

    # The supervisor's variable reaches NVIDIA's libraries, but not the kernels that XLA writes.
    experimental = getattr(getattr(tf, "config", None), "experimental", None)
    if hasattr(experimental, "enable_tensor_float_32_execution"):
        tf.config.experimental.enable_tensor_float_32_execution(False)

    arithmetic = Arithmetic(tf, job["device"])
    for name, operation in (
        ("convolution", arithmetic.convolution),
        ("convolution gradient", arithmetic.gradient),
        ("max-pooling", arithmetic.max_pooling),
        ("matrix product", arithmetic.matrix_product),
        ("element-wise kernel", arithmetic.element_wise),
        ("cast", arithmetic.cast),
        # A compiler or cuFFT that fails may end the process, so those that use one come last.
        ("Keras training step", arithmetic.training_step),
        ("run-time kernel", arithmetic.run_time_kernel),
        ("Fourier transform", arithmetic.fourier_transform),
        ("XLA function", arithmetic.xla),  # sure to end it where there is no ptxas
    ):
        with check(name) as outcome:
            outcome.detail = operation()
