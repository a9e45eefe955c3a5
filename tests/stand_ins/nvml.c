/* A stand-in NVML with one A100 split into two MIG instances. It refuses to report memory,
 * as the real one does under MIG. STAND_IN_NVML_ERROR makes starting it fail. STAND_IN_CARD makes
 * the card "whole", "unsplit" (MIG mode with no instance) or "denied" (another job's). */
#include <stdlib.h>
#include <string.h>

enum { NO_PERMISSION = 4, NOT_FOUND = 6 };

static int card_is(const char *state) {
    const char *chosen = getenv("STAND_IN_CARD");
    return chosen && !strcmp(chosen, state);
}

int nvmlInitWithFlags(unsigned flags) {
    const char *error = getenv("STAND_IN_NVML_ERROR");
    return error ? atoi(error) : 0;
}
int nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { strcpy(text, "535.104.05"); return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *handle) { *handle = 1; return card_is("denied") ? NO_PERMISSION : 0; }
int nvmlDeviceGetName(long handle, char *text, unsigned size) { strcpy(text, "NVIDIA A100-SXM4-40GB"); return 0; }
int nvmlDeviceGetCudaComputeCapability(long handle, int *major, int *minor) { *major = 8; *minor = 0; return 0; }
int nvmlDeviceGetMemoryInfo(long handle, void *memory) { return NO_PERMISSION; }
int nvmlDeviceGetMigMode(long handle, unsigned *now, unsigned *next) { *now = *next = !card_is("whole"); return 0; }
int nvmlDeviceGetMaxMigDeviceCount(long handle, unsigned *count) { *count = 7; return 0; }

int nvmlDeviceGetMigDeviceHandleByIndex(long handle, unsigned slot, long *instance) {
    *instance = 2 + slot;
    return slot < 2 && !card_is("whole") && !card_is("unsplit") ? 0 : NOT_FOUND;
}

int nvmlDeviceGetUUID(long handle, char *text, unsigned size) {
    strcpy(text, handle == 1 ? "GPU-aaaa" : handle == 2 ? "MIG-bbbb" : "MIG-cccc");
    return 0;
}
