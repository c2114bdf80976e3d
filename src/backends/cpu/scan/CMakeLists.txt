target_sources(plait_cpu PRIVATE product_gradient.cpp running.cpp scan.cpp)
