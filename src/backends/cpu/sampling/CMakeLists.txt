# The kernels are vectorised by hand.
set(sources filter.cpp grid.cpp)
set_source_files_properties(${sources} TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
target_sources(plait_cpu PRIVATE ${sources})
