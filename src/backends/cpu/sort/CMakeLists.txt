target_sources(plait_cpu PRIVATE compare.cpp radix.cpp select.cpp sort.cpp sort_first.cpp)
set_property(SOURCE compare.cpp select.cpp TARGET_DIRECTORY plait_cpu APPEND PROPERTY COMPILE_OPTIONS ${plait_vector_code})
