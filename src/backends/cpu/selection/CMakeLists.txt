target_sources(plait_cpu PRIVATE mask.cpp runs.cpp selection.cpp wide_window.cpp)
