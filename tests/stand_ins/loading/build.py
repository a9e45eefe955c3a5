"""Compiles the stand-in libraries for one environment."""

import mmap
import re
import shlex
import subprocess
import sys
from pathlib import Path

from provisioner.lockfile import lock_file

HERE = Path(__file__).parent
# Its ptxas stands for the driver's compiler, so the version in driver.c matches it.
JUDGE_REQUIREMENT = "nvidia-cuda-nvcc-cu12==12.9.86"
# The environment's libraries that need a real driver, and the source of each one's stand-in.
REPLACED = {
    "cudart": "runtime.c",
    "cublas": "cublas.c",
    "cublasLt": "cublas.c",
    "cudnn": "cudnn.c",
    "cufft": "cufft.c",
}
# Success from these would let a module past the judge, or leave a function pointer unset.
REFUSED = re.compile(r"cu(LinkAddFile|Library|ModuleLoad$|GetExportTable|GetProcAddress)")
CUDA_NOT_SUPPORTED, NVML_NOT_SUPPORTED = 801, 3


def exported_functions(library):
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    return set(re.findall(r" [TW] (\w+)", listing)) - {"_init", "_fini"}


def mentioned_functions(libraries, prefix):
    """The driver and NVML are not here to be read, but TensorFlow holds the names it looks up."""
    names = set()
    for library in libraries:
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            names.update(re.findall(prefix + rb"[A-Z]\w+(?=\0)", data))
    return {name.decode() for name in names}


def stubs(names, status):
    """Weak definitions, which give way to the written ones."""
    return "".join(
        f"__attribute__((weak)) int {name}(void) "
        f"{{ return {CUDA_NOT_SUPPORTED if REFUSED.match(name) else status}; }}\n"
        for name in sorted(names)
    )


def compile_library(target, *arguments, more_source=""):
    # NVIDIA versions its symbols by soname, and its libraries link to one another.
    linker = f"-Wl,-soname,{target.name},--default-symver,-Bsymbolic"
    command = ["cc", "-shared", "-fPIC", "-Wall", linker, "-o", target, "-xc", "-", "-xnone"]
    subprocess.run([*command, *arguments], input=more_source, text=True, check=True)


def jump_table(library, names):
    listing = subprocess.check_output(["nm", "--defined-only", library], text=True)
    symbols = (line.split() for line in listing.splitlines())
    found = [(offset, name) for offset, kind, name in symbols if kind == "t" and name in names]
    return "".join(
        [
            f'#define LIBRARY "{library.name}"\n',
            *(f"int {name}();\n" for _, name in found),
            "static const struct jump jumps[] = {\n",
            *(f"{{0x{offset}, {name}}},\n" for offset, name in found),
            "};\n",
        ]
    )


def build(prefix, ptxas, folder):
    """The variables that put the stand-in in use, less STAND_IN_CAPABILITY and STAND_IN_LOG."""
    lock = lock_file.read(prefix / lock_file.FILE_NAME)
    libraries = folder / "lib"
    libraries.mkdir(parents=True)
    site = next(prefix.glob("lib/python*/site-packages"))
    versions = [
        f"-D{name}_{part}={number}"
        for name, version in (("CUDA", lock.plan.cuda), ("CUDNN", lock.plan.cudnn))
        for part, number in (("MAJOR", version.major), ("MINOR", version.minor))
    ]

    tensorflow = list(site.glob("tensorflow*/libtensorflow_framework.so.?"))
    driver = libraries / "libcuda.so.1"
    for target, source, start, status in (
        (driver, "driver.c", b"cu", 0),
        (libraries / "libnvidia-ml.so.1", "nvml.c", b"nvml", NVML_NOT_SUPPORTED),
    ):
        names = mentioned_functions(tensorflow, start)
        compile_library(target, HERE / source, more_source=stubs(names, status))

    for soname in lock.runtime.libraries:
        if source := REPLACED.get(soname.removeprefix("lib").partition(".")[0]):
            real, *_ = [*site.glob(f"nvidia/*/lib/{soname}"), prefix / "lib" / soname]
            more = stubs(exported_functions(real), 0)
            compile_library(libraries / soname, HERE / source, driver, *versions, more_source=more)

    compile_library(folder / "substitute.so", HERE / "substitute.c", f'-DFOLDER="{libraries}"')
    judge = shlex.join([sys.executable, "-I", str(HERE / "judge.py"), str(ptxas)])
    variables = {
        "CUDA_CACHE_DISABLE": "1",  # it keeps nothing, so warming it would only take long
        "LD_AUDIT": str(folder / "substitute.so"),
        "STAND_IN_JUDGE": f"unset LD_AUDIT LD_PRELOAD; exec {judge}",
    }
    if lock.plan.version.release >= (2, 3):
        return variables
    runtime = next(libraries.glob("libcudart.*"))
    extension = next(site.glob("tensorflow*/python/_pywrap_tensorflow_internal.so"))
    (folder / "jumps.h").write_text(jump_table(extension, exported_functions(runtime)))
    compile_library(folder / "static.so", HERE / "static_runtime.c", runtime, f"-I{folder}")
    return {**variables, "LD_PRELOAD": str(folder / "static.so")}
