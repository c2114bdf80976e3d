target_sources(plait_cpu PRIVATE radix.cpp select.cpp sort.cpp sort_first.cpp)
