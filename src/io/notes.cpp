#include "io/notes.hpp"

#include <charconv>

#include "io/fault.hpp"
#include "io/objects.hpp"
#include "primitives/quantized/storage.hpp"

namespace plait::io {
namespace {

constexpr std::string_view kNotePrefixes[] = {"plait.format.", "plait.row_length.", "plait.dtype."};

std::string_view text_in(const MetadataValue& note) {
  const auto* const text = std::get_if<std::string>(&note.variant());
  return text != nullptr ? std::string_view(*text) : std::string_view();
}

}  // namespace

std::string key_of(Note note, const std::string& name) {
  return std::string(kNotePrefixes[static_cast<int>(note)]) + name;
}

const MetadataValue* find_note(const Metadata& metadata, Note note, const std::string& name) {
  const auto found = metadata.find(key_of(note, name));
  return found == metadata.end() ? nullptr : &found->second;
}

bool is_note(std::string_view key) {
  return std::ranges::any_of(kNotePrefixes, [&](std::string_view prefix) { return key.starts_with(prefix); });
}

DType dtype_in(const MetadataValue& note) {
  if (const std::optional<DType> dtype = dtype_named(text_in(note))) return *dtype;
  fail<Fault>("'{}' is not a dtype", excerpt(text_in(note)));
}

int64_t length_in(const MetadataValue& note) {
  const auto* const number = std::get_if<int64_t>(&note.variant());
  int64_t length = number != nullptr ? *number : -1;
  const std::string_view text = text_in(note);
  if (std::from_chars(text.begin(), text.end(), length).ptr != text.end() || length < 0)
    fail<Fault>("the length of a row is not a count");
  return length;
}

BlockFormat block_format_in(const MetadataValue& note) {
  if (const BlockTraits* format = block_format_named(text_in(note))) return format->format;
  fail<Fault>("plait cannot read the type '{}'", excerpt(text_in(note)));
}

Tensor Quantization::of(In blocks, bool is_mapped) const {
  const BlockTraits& own = traits(format);
  if (blocks.dtype() != uint8 || blocks.ndim() == 0 || blocks.size(-1) % own.bytes != 0 ||
      blocks.size(-1) / own.bytes != own.blocks_in(row_length))
    fail<Fault>("{} of shape {} is not rows of {} elements of {}", blocks.dtype(), blocks.shape(), row_length,
                own.name);
  if (!is_floating_point(dtype) || element_size(dtype) < 2) fail<Fault>("{} cannot stand for {}", own.name, dtype);
  const Shape shape = ending_in(blocks.shape(), {row_length});
  try {
    check_shape("the shape is wrong", shape);
  } catch (const Error& error) {
    throw Fault(error.what());
  }
  return on_blocks(array_of(blocks), is_mapped ? Encoded::Order::mapped : Encoded::Order::plain, format, shape, dtype);
}

Tensor blocks_to_save(In quantized) {
  const EncodedRows rows = whole_rows_of("save", quantized);
  return rows.bytes().view(ending_in(quantized.shape(), {rows.described().row_bytes()}));
}

}  // namespace plait::io
