target_sources(plait_cpu PRIVATE compare.cpp radix.cpp select.cpp sort.cpp sort_first.cpp)
