target_sources(plait_cpu PRIVATE count.cpp distance.cpp search.cpp)
