#pragma once

// The safetensors format: the length of a header, the header in JSON, then each tensor's elements, little-endian and in
// row-major order, with no gap between them.

#include <string>
#include <vector>

#include <plait/files.hpp>

#include "io/elements.hpp"

namespace plait::io {

struct SafetensorsHeader {
  struct Entry {
    std::string name;
    /// As in `F32`.
    std::string dtype;
    Shape shape;
    /// In bytes from the end of the header.
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };

  std::vector<Entry> entries;
  Metadata metadata;
};

SafetensorsHeader parse_safetensors_header(std::string json);
std::string format_safetensors_header(const SafetensorsHeader& header);

/// Also checks that the entries cover the rest of the file exactly.
SafetensorsHeader read_safetensors_header(RandomInput& file);
/// Reads what follows the header. A chosen name may be missing, since it may be in another shard.
TensorDict read_safetensors(RandomInput& file, const SafetensorsHeader& header, const LoadOptions& options);
void write_safetensors(Output& file, const TensorDict& tensors, const Metadata& metadata);

}  // namespace plait::io
