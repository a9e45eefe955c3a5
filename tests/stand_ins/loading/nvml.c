/* NVML for the same card. Functions that are not here answer "not supported". */
#include "stand_in.h"

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int error) { return "stand-in NVML"; }

ANSWER(nvmlDeviceGetCount_v2, unsigned, 1)

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
    snprintf(version, size, "575.57.08");
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    *device = new_handle();
    return SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, void **device) {
    return nvmlDeviceGetHandleByIndex_v2(0, device);
}

int nvmlDeviceGetName(void *device, char *name, unsigned size) {
    snprintf(name, size, CARD_NAME);
    return SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor) {
    *major = capability() / 10;
    *minor = capability() % 10;
    return SUCCESS;
}
