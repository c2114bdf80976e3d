# GCC vectorises the loops over elements at -O2 only when asked.
plait_add_part(plait_io_elements OPTIONS $<$<CONFIG:Release>:-O2> -ftree-vectorize SOURCES elements.cpp)
plait_add_part(plait_io UNITY 0 OPTIONS ${plait_small_code}
               LIBRARIES libzip::zip ZLIB::ZLIB nlohmann_json::nlohmann_json SOURCES
  archive_source.cpp big_integers.cpp checkpoint.cpp checkpoint_parts.cpp checksum.cpp files.cpp
  flat_states.cpp gguf_header.cpp gguf_reader.cpp gguf_writer.cpp input.cpp loading.cpp metadata.cpp notes.cpp
  npy.cpp npy_header.cpp npz_reader.cpp npz_writer.cpp objects.cpp
  outline_reader.cpp outline_writer.cpp pickle_globals.cpp pickle_reader.cpp pickle_writer.cpp pt_checkpoint.cpp
  pt_reader.cpp pt_writer.cpp replacement.cpp safetensors.cpp safetensors_header.cpp saving.cpp shards.cpp streams.cpp
  temporaries.cpp tensor_dict.cpp utf8.cpp version1.cpp zip.cpp zip_reader.cpp)
