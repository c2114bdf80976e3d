#pragma once

// What a format cannot say about a tensor is noted in the metadata, under `plait.<note>.<the tensor's name>`.

#include <optional>
#include <string_view>

#include <plait/metadata.hpp>
#include <plait/quantization.hpp>

#include "core/block_formats.hpp"

namespace plait::io {

enum class Note : std::uint8_t { format, row_length, dtype };

std::string key_of(Note note, const std::string& name);
/// Null if there is none.
const MetadataValue* find_note(const Metadata& metadata, Note note, const std::string& name);
/// Whether `key` is that of a note. Those that a caller gives to `save` are of another file.
bool is_note(std::string_view key);

// Each throws Fault unless the note is such a thing.
DType dtype_in(const MetadataValue& note);
int64_t length_in(const MetadataValue& note);
BlockFormat block_format_in(const MetadataValue& note);

/// What the bytes of a quantised tensor do not tell.
struct Quantization {
  BlockFormat format;
  int64_t row_length;
  DType dtype;

  /// The tensor on `blocks`, which are dense and `[..., row bytes]`, and which nobody will write. If they are the clean
  /// pages of a file, it `is_mapped`. Throws Fault if they do not fit.
  Tensor of(const Tensor& blocks, bool is_mapped = false) const;
};

/// As `QuantizedTensor::blocks`, but it may be a view, and must not be written.
Tensor blocks_to_save(const Tensor& quantized);

}  // namespace plait::io
