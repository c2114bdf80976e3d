target_sources(plait_cpu PRIVATE offers.cpp product_gradient.cpp scan.cpp)
