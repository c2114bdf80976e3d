target_sources(plait_cpu PRIVATE norm.cpp offers.cpp softmax.cpp)
