target_sources(plait_cpu PRIVATE mask.cpp offers.cpp runs.cpp selection.cpp wide_window.cpp)
