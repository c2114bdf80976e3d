# GCC vectorises the loops over elements at -O2 only when asked.
plait_add_part(plait_io UNITY 0 OPTIONS $<$<CONFIG:Release>:-O2> -ftree-vectorize
               LIBRARIES libzip::zip nlohmann_json::nlohmann_json SOURCES
  archive_source.cpp checkpoint.cpp checkpoint_parts.cpp elements.cpp files.cpp flat_states.cpp input.cpp npy.cpp
  npy_header.cpp npz_reader.cpp npz_writer.cpp outline_reader.cpp outline_writer.cpp replacement.cpp safetensors.cpp
  safetensors_header.cpp temporaries.cpp tensor_dict.cpp utf8.cpp version1.cpp zip.cpp)
