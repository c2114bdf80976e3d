target_sources(plait_cpu PRIVATE count.cpp distance.cpp offers.cpp search.cpp)
