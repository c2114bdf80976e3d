target_sources(plait_cpu PRIVATE backward.cpp forward.cpp kernels.cpp offers.cpp rotation.cpp scorer.cpp)
set_source_files_properties(rotation.cpp TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS "${plait_vector_code}")
# GCC vectorises no choice between floating values that has to preserve the status flags.
set_source_files_properties(kernels.cpp TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
