/* libcudart. It judges each C++ module when one of its kernels is first used, as lazy loading
 * would. The real runtime cannot serve: it needs the driver's private tables. */
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "stand_in.h"

int cuInit(unsigned flags);
int cuDeviceGetAttribute(int *value, int attribute, int device);
int cuDriverGetVersion(int *version);
int cuGetErrorName(int error, const char **text);
int cuMemAlloc_v2(void **address, size_t bytes);
int cuPointerGetAttribute(void *value, int attribute, const void *address);

/* Modules */

struct module {
    const void *image;
    bool judged;
    int verdict;
};

struct kernel {
    const void *host_function;
    const char *name;
    struct module *module;
    struct kernel *next;
};

static struct kernel *kernels;
static pthread_mutex_t kernels_lock = PTHREAD_MUTEX_INITIALIZER;

/* The compiler emits calls to these three, which run when a library is loaded. */
struct module *__cudaRegisterFatBinary(const void *image) {
    struct module *module = calloc(1, sizeof *module);
    module->image = image;
    return module;
}

void __cudaRegisterFatBinaryEnd(struct module *module) {}

void __cudaRegisterFunction(struct module *module, const void *host_function, const char *name) {
    struct kernel *kernel = malloc(sizeof *kernel);
    pthread_mutex_lock(&kernels_lock);
    *kernel = (struct kernel){host_function, name, module, kernels};
    kernels = kernel;
    pthread_mutex_unlock(&kernels_lock);
}

static struct kernel *find_kernel(const void *host_function) {
    pthread_mutex_lock(&kernels_lock);
    struct kernel *kernel = kernels;
    pthread_mutex_unlock(&kernels_lock);
    while (kernel && kernel->host_function != host_function) kernel = kernel->next;
    return kernel;
}

static int load_module_of(const struct kernel *kernel) {
    if (!kernel) return INVALID_DEVICE_FUNCTION;
    struct module *module = kernel->module;
    pthread_mutex_lock(&kernels_lock);
    if (!module->judged) module->verdict = stand_in_judge(module->image);
    module->judged = true;
    pthread_mutex_unlock(&kernels_lock);
    return module->verdict;
}

/* Kernels */

struct extent { unsigned x, y, z; };

int cudaLaunchKernel(const void *host_function, struct extent grid, struct extent block,
                     void **arguments) {
    const struct kernel *kernel = find_kernel(host_function);
    /* Early 2.x makes a variable only if the card says that it does `not` exist yet. The kernel's
     * first argument starts with the address of its result. */
    if (kernel && strstr(kernel->name, "scalar_boolean_not_op")) **(bool **)arguments[0] = true;
    return load_module_of(kernel);
}

int cudaGetFuncBySymbol(void **function, const void *host_function) {
    *function = new_handle();
    return load_module_of(find_kernel(host_function));
}

/* The fields that CUDA 10, 11 and 12 have in common, here and for the device below. */
struct function_attributes {
    size_t shared_bytes, constant_bytes, local_bytes;
    int threads_per_block, registers, ptx_version, binary_version, unused[3];
};

int cudaFuncGetAttributes(struct function_attributes *attributes, const void *function) {
    /* CUB tunes itself by the version; TensorFlow's newest code is for 9.0. */
    int version = capability() < 90 ? capability() : 90;
    *attributes = (struct function_attributes){
        0, 0, 0, THREADS_PER_BLOCK, REGISTERS_PER_THREAD, version, version};
    return SUCCESS;
}

ANSWER(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int, ACTIVE_BLOCKS)

/* The card */

struct device_properties {
    char name[256], identifiers[32];
    size_t total_bytes, shared_bytes_per_block;
    int registers_per_block, warp_size;
    size_t pitch;
    int threads_per_block, block[3], grid[3], clock;
    size_t constant_bytes;
    int major, minor;
    size_t alignments[2];
    int overlap, multiprocessors;
    char unused[232];
    int threads_per_multiprocessor;
};
_Static_assert(offsetof(struct device_properties, threads_per_multiprocessor) == 624, "layout");

int cudaGetDeviceProperties(struct device_properties *properties, int device) {
    *properties = (struct device_properties){
        .name = CARD_NAME,
        .total_bytes = TOTAL_BYTES,
        .shared_bytes_per_block = SHARED_BYTES_PER_BLOCK,
        .registers_per_block = REGISTERS_PER_BLOCK,
        .warp_size = WARP_SIZE,
        .threads_per_block = THREADS_PER_BLOCK,
        .grid = {GRID_WIDTH, GRID_HEIGHT_AND_DEPTH, GRID_HEIGHT_AND_DEPTH},
        .major = capability() / 10,
        .minor = capability() % 10,
        .multiprocessors = MULTIPROCESSORS,
        .threads_per_multiprocessor = THREADS_PER_MULTIPROCESSOR,
    };
    return SUCCESS;
}

int cudaGetDeviceProperties_v2(struct device_properties *properties, int device) {
    return cudaGetDeviceProperties(properties, device);
}

int cudaGetDeviceCount(int *count) {
    *count = cuInit(0) == SUCCESS;
    return cuInit(0);
}

int cudaDeviceGetAttribute(int *value, int attribute, int device) {
    return cuDeviceGetAttribute(value, attribute, device);
}

int cudaMalloc(void **address, size_t bytes) { return cuMemAlloc_v2(address, bytes); }

int cudaPointerGetAttributes(int attributes[2], const void *address) {
    attributes[1] = 0;
    return cuPointerGetAttribute(attributes, 2, address); /* the type of memory */
}

ANSWER(cudaGetDevice, int, 0)

/* Versions and errors */

ANSWER(cudaRuntimeGetVersion, int, CUDA_MAJOR * 1000 + CUDA_MINOR * 10)

int cudaDriverGetVersion(int *version) { return cuDriverGetVersion(version); }

const char *cudaGetErrorName(int error) {
    const char *name;
    cuGetErrorName(error, &name);
    return name;
}

const char *cudaGetErrorString(int error) { return cudaGetErrorName(error); }
