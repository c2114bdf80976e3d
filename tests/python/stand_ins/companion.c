// Stands in for cuBLASLt, and for the builtins of NVRTC.

int in_cublas_lt(void) { return 0; }
