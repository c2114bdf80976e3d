# The kernels are vectorised by hand, and the decoders by the compiler.
target_sources(plait_cpu PRIVATE kernels.cpp decode.cpp)
set_source_files_properties(kernels.cpp TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
set_source_files_properties(decode.cpp TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS "${plait_vector_code}")
plait_add_part(plait_cpu_quantized UNITY 0 OPTIONS ${plait_scalar_code} SOURCES interleave.cpp offers.cpp product.cpp)
