# The kernels are vectorised by hand, and the rest only arranges their work.
set(sources convolution.cpp evenness.cpp extension.cpp kernels.cpp offers.cpp phases.cpp planes.cpp
            tasks.cpp tiles.cpp winograd.cpp)
set_source_files_properties(${sources} TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
target_sources(plait_cpu PRIVATE box_argmax.cpp boxes.cpp resize.cpp ${sources})
