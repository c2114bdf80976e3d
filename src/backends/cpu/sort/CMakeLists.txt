target_sources(plait_cpu PRIVATE offers.cpp radix.cpp select.cpp sort.cpp sort_first.cpp)
