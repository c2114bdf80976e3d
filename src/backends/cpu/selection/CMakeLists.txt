target_sources(plait_cpu PRIVATE class_terms.cpp mask.cpp runs.cpp selection.cpp wide_window.cpp)
