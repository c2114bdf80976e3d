plait_add_front(plait_data datasets.cpp loader.cpp prefetcher.cpp)
