target_sources(plait_cpu PRIVATE boxes.cpp convolution.cpp kernels.cpp phases.cpp planes.cpp tasks.cpp tiles.cpp winograd.cpp)
# The kernels are vectorised by hand, and the rest only arranges their work.
set_source_files_properties(convolution.cpp kernels.cpp phases.cpp planes.cpp tasks.cpp tiles.cpp winograd.cpp TARGET_DIRECTORY plait_cpu
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
