target_sources(plait_cpu PRIVATE norm.cpp softmax.cpp)
