target_sources(plait_cpu PRIVATE pair_functions.cpp)
