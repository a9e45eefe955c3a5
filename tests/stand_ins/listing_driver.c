/* A stand-in NVIDIA driver that lists one GPU and computes nothing.
 *
 * It shows whether TensorFlow finds its CUDA libraries on a machine with no GPU.
 * It can never show that a GPU works, so a verification against it must fail.
 *
 *   cc -shared -fPIC -o DIR/libcuda.so.1 listing_driver.c
 *   cp DIR/libcuda.so.1 DIR/libnvidia-ml.so.1       (TensorFlow 2.22 loads NVML too)
 *   STAND_IN_CAPABILITY=86 LD_LIBRARY_PATH=DIR python ...
 *
 * STAND_IN_CUDA_ERROR makes starting it fail.
 */
#include <stdlib.h>
#include <string.h>

enum { WARP_SIZE = 10, MULTIPROCESSORS = 16, CAN_MAP_HOST = 19, MAJOR = 75, MINOR = 76 };
enum { NO_DEVICE = 100 };

static int capability(void) {
    const char *text = getenv("STAND_IN_CAPABILITY");
    return text ? atoi(text) : 75;
}

int cuInit(unsigned flags) {
    if (getenv("STAND_IN_CUDA_ERROR")) return atoi(getenv("STAND_IN_CUDA_ERROR"));
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && (visible[0] == '-' || !visible[0]) ? NO_DEVICE : 0;
}

int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strncpy(name, "Stand-in GPU", size); return 0; }
int cuDeviceGetPCIBusId(char *id, int size, int device) { strncpy(id, "0000:01:00.0", size); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 8ull << 30; return 0; }
int cuGetErrorName(int error, const char **text) { *text = "STAND_IN_ERROR"; return 0; }
int cuGetErrorString(int error, const char **text) { *text = "stand-in driver"; return 0; }

int cuDeviceComputeCapability(int *major, int *minor, int device) {
    *major = capability() / 10;
    *minor = capability() % 10;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    switch (attribute) {
    case MAJOR: *value = capability() / 10; break;
    case MINOR: *value = capability() % 10; break;
    case MULTIPROCESSORS: *value = 40; break;
    case WARP_SIZE: *value = 32; break;
    case CAN_MAP_HOST: *value = 0; break;
    default: *value = 1024;
    }
    return 0;
}

int cuDeviceGetProperties(int *properties, int device) {
    for (int i = 0; i < 14; i++) properties[i] = 1024;
    return 0;
}

int nvmlInit(void) { return 0; }
int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
const char *nvmlErrorString(int error) { return "stand-in NVML"; }
