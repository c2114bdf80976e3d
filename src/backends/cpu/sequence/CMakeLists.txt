target_sources(plait_cpu PRIVATE alignment.cpp recurrence.cpp routing.cpp row_sums.cpp)
