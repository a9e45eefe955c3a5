"""How long the probe may take."""

# Compiling PTX for a GPU newer than the wheel is reported to take up to half an hour.
STAGE_SECONDS = 1800
VACANCY_SECONDS = 60


def longest_run_seconds(gpu_count, framework_count=1):
    # type: (int, int) -> int
    """The driver, the libraries and the CPU; the warm-up, cuDNN, the framework, a retry and the
    default precision on each GPU; then the user's packages, the project, and the user's command.

    A further framework adds the CPU, the joint import, and three stages on each GPU.
    """
    stages = 3 + 5 * gpu_count + 3 + (framework_count - 1) * (2 + 3 * gpu_count)
    return STAGE_SECONDS * stages + 2 * VACANCY_SECONDS * gpu_count
