target_sources(plait_cpu PRIVATE product_gradient.cpp scan.cpp)
