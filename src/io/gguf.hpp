#pragma once

// The GGUF format, versions 2 and 3: typed metadata, a table of tensors whose fastest dimension comes first, and then
// their elements, each at a multiple of the alignment.

#include <string_view>
#include <vector>

#include <plait/files.hpp>

#include "io/input.hpp"
#include "io/output.hpp"

namespace plait::io {

inline constexpr std::string_view kGgufMagic = "GGUF";

// What plait reads and writes. docs/files.md states these.
inline constexpr std::uint64_t kLongestGgufHeader = 256 << 20, kMostGgufValues = 1 << 22, kMostGgufTensors = 1 << 20;
inline constexpr int kDeepestGgufList = 8;

enum class GgufValue : std::uint8_t { u8, i8, u16, i16, u32, i32, f32, flag, text, list, u64, i64, f64 };

/// GGUF's numbers for the dtypes that it has.
inline constexpr std::pair<std::uint32_t, DType> kGgufDTypes[] = {
    {0, float32}, {1, float16}, {24, int8}, {25, int16}, {26, int32}, {27, int64}, {28, float64}, {30, bfloat16}};

struct GgufHeader {
  struct Entry {
    std::string name;
    /// In PyTorch's order.
    Shape shape;
    std::uint32_t type;
    /// From `start`.
    std::uint64_t offset;
  };

  Metadata metadata;
  std::vector<Entry> entries;
  /// Of the elements in the file.
  std::uint64_t start = 0;
};

/// Without `keeps_lists` those are checked and left empty, since a vocabulary is large.
GgufHeader read_gguf_header(const RandomInput& file, bool keeps_lists);
/// What `general.alignment` says, or else the default. Throws Fault unless that is a power of two.
std::uint64_t gguf_alignment(const Metadata& metadata);

// With a `path`, the file may be any one of several parts, and the others lie beside it.
TensorDict read_gguf(RandomInput& file, const std::filesystem::path* path, const LoadOptions& options);
Metadata read_gguf_metadata(const RandomInput& file, const std::filesystem::path* path);

void write_gguf(Output& file, const TensorDict& tensors, const Metadata& metadata);

}  // namespace plait::io
