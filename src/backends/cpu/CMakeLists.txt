plait_add_part(plait_cpu LIBRARIES Sleef::sleef SOURCES backend.cpp)
target_link_libraries(plait_cpu PUBLIC hwy::hwy)
# Every SIMD target costs a compilation of every kernel. Naming those to keep also holds for Highway versions that
# know more of them. The kernels need vectors of a known size, so where flags make SVE the baseline, NEON serves.
set(kept "HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_BASELINE_TARGETS")
set(sizeless "HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV")
# -march=native can make AVX3_DL the baseline, where Highway 1.0.3's TruncateTo to bytes gives wrong lanes.
target_compile_definitions(plait_cpu PUBLIC "HWY_DISABLED_TARGETS=(~(${kept})|${sizeless}|HWY_AVX3_DL)")
add_subdirectory(attention)
add_subdirectory(convolution)
add_subdirectory(interpreter)
add_subdirectory(jit)
add_subdirectory(matmul)
add_subdirectory(normalize)
add_subdirectory(scan)
add_subdirectory(search)
add_subdirectory(selection)
add_subdirectory(simd)
add_subdirectory(sort)
