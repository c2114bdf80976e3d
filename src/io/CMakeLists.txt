add_library(plait_io OBJECT
  elements.cpp files.cpp input.cpp npy.cpp npy_header.cpp npz_reader.cpp npz_writer.cpp replacement.cpp
  safetensors.cpp safetensors_header.cpp tensor_dict.cpp checkpoint.cpp)
set_target_properties(plait_io PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# GCC vectorises the loops over elements at -O2 only when asked.
target_compile_options(plait_io PRIVATE $<$<CONFIG:Release>:-O2> -ftree-vectorize)
target_link_libraries(plait_io PUBLIC plait_internal PRIVATE libzip::zip nlohmann_json::nlohmann_json)
target_link_libraries(plait PRIVATE plait_io)
