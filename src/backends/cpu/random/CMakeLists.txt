target_sources(plait_cpu PRIVATE draws.cpp)
