target_sources(plait_cpu PRIVATE kernels.cpp matmul.cpp offers.cpp operand.cpp plan.cpp)
# The kernels are vectorised and unrolled by hand. -O3 would only add copies of them, and take far longer.
set_source_files_properties(kernels.cpp TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
