// Stands in for NVIDIA's driver. Memory is the host's, kernels compute nothing, and waits are printed.
// STAND_IN_GPUS has the major compute capability of each device, as a digit.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DOES_NOTHING(name) \
  int name(void) { return 0; }
#define ANSWERS(name, value) \
  int name(int* answer) { return *answer = (value), 0; }

static int say(const char* what) { return puts(what), fflush(stdout); }

DOES_NOTHING(cuInit)
DOES_NOTHING(cuDevicePrimaryCtxRetain)
DOES_NOTHING(cuCtxGetCurrent)
DOES_NOTHING(cuCtxPushCurrent_v2)
DOES_NOTHING(cuCtxPopCurrent_v2)
DOES_NOTHING(cuEventCreate)
DOES_NOTHING(cuEventRecord)
DOES_NOTHING(cuEventSynchronize)
DOES_NOTHING(cuStreamSynchronize)
DOES_NOTHING(cuModuleLoadData)
ANSWERS(cuDriverGetVersion, 99000)
ANSWERS(cuDeviceGetCount, (int)strlen(getenv("STAND_IN_GPUS")))

int cuGetErrorString(void) { return 1; }
int cuDeviceGet(int* device, int index) { return *device = index, 0; }
int cuDeviceGetName(char* name, int length, int device) { return snprintf(name, length, "GPU %d", device), 0; }
int cuDeviceTotalMem_v2(size_t* bytes) { return *bytes = 1 << 30, 0; }

int cuDeviceGetAttribute(int* value, int which, int device) {
  enum { kMajor = 75, kMinor = 76 };
  return *value = which == kMajor ? getenv("STAND_IN_GPUS")[device] - '0' : which == kMinor ? 0 : 1, 0;
}

int cuMemAlloc_v2(void** memory, size_t bytes) { return *memory = calloc(bytes, 1), 0; }
int cuMemHostAlloc(void** memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
int cuMemFree_v2(void* memory) { return free(memory), 0; }
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes), 0; }
int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes), 0; }

int cuCtxSynchronize(void) { return say("wait for all streams"); }
int cuStreamWaitEvent(size_t stream) { return printf("order stream %zu\n", stream), fflush(stdout); }

int cuModuleGetFunction(const char** function, void* module, const char* name) { return *function = name, 0; }

// A gather marks the first of plait's records of bad indices, which are its third argument.
int cuLaunchKernel(const char* function, int x, int y, int z, int width, int height, int depth, int shared,
                   void* stream, int64_t*** arguments) {
  if (strcmp(function, "plait_gather") == 0) **arguments[2] = 1;
  return 0;
}
