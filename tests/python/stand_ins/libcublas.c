// Stands in for cuBLAS, which needs cuBLASLt.

#include <stdio.h>

int in_cublas_lt(void);

int cublasCreate_v2(void) { return in_cublas_lt(); }
int cublasSetMathMode(void) { return 0; }
const char* cublasGetStatusString(void) { return ""; }
int cublasGemmEx(void) { return puts("product"), fflush(stdout); }
int cublasGemmStridedBatchedEx(void) { return cublasGemmEx(); }
