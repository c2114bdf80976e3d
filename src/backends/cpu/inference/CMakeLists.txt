# The kernels are vectorised by hand, and the rest only arranges their work.
target_sources(plait_cpu PRIVATE kernels.cpp)
set_source_files_properties(kernels.cpp TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
plait_add_part(plait_cpu_inference UNITY 0 OPTIONS ${plait_scalar_code} SOURCES
  bands.cpp direct.cpp epilogue.cpp linear.cpp offers.cpp pixels.cpp stage.cpp weights.cpp winograd.cpp
  winograd_weights.cpp)
