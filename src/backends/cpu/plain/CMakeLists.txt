# Their loops are too short to vectorise.
set(sources margins.cpp pair_distances.cpp pool.cpp)
set_source_files_properties(${sources} TARGET_DIRECTORY plait_cpu PROPERTIES COMPILE_OPTIONS "${plait_scalar_code}")
target_sources(plait_cpu PRIVATE ${sources})
