# The kernels are vectorised by hand, and the rest only arranges their work.
set(sources direct.cpp epilogue.cpp kernels.cpp offers.cpp pixels.cpp weights.cpp winograd.cpp)
set_source_files_properties(${sources} TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
target_sources(plait_cpu PRIVATE ${sources})
