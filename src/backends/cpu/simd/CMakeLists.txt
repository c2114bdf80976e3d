set(sources arithmetic.cpp compare.cpp convert.cpp copy.cpp divide.cpp folds.cpp integer.cpp kernels.cpp math.cpp pairs.cpp)
target_sources(plait_cpu PRIVATE ${sources})
# Nobody reads the floating-point status flags, and GCC vectorises no rounding or conditional conversion that has to
# preserve them.
set_source_files_properties(${sources} TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
# -O3 would also write out the scalar tail of each loop, element by element.
set_property(SOURCE compare.cpp convert.cpp integer.cpp TARGET_DIRECTORY plait_cpu APPEND
             PROPERTY COMPILE_OPTIONS ${plait_vector_code})
