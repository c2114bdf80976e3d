// Stands in for NVRTC, which compiles for sm_75 and later, and asks the loader for its builtins by name.

#include <dlfcn.h>
#include <stddef.h>

#define DOES_NOTHING(name) \
  int name(void) { return 0; }
#define GIVES_ONE_BYTE(name)                                             \
  int name##Size(void* program, size_t* bytes) { return *bytes = 1, 0; } \
  DOES_NOTHING(name)

DOES_NOTHING(nvrtcCreateProgram)
DOES_NOTHING(nvrtcDestroyProgram)
GIVES_ONE_BYTE(nvrtcGetProgramLog)
GIVES_ONE_BYTE(nvrtcGetCUBIN)
GIVES_ONE_BYTE(nvrtcGetPTX)

int nvrtcVersion(int* major, int* minor) { return *major = 99, *minor = 1, 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = 2, 0; }
int nvrtcGetSupportedArchs(int* all) { return all[0] = 75, all[1] = 80, 0; }
const char* nvrtcGetErrorString(void) { return "no builtins"; }
int nvrtcCompileProgram(void) { return dlopen("libnvrtc-builtins.so.99.1", RTLD_NOW) == NULL; }
