target_sources(plait_cpu PRIVATE alignment.cpp recurrence.cpp routing.cpp row_sums.cpp)
set_property(SOURCE recurrence.cpp TARGET_DIRECTORY plait_cpu APPEND PROPERTY COMPILE_OPTIONS ${plait_vector_code})
