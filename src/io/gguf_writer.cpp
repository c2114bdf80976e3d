#include <algorithm>
#include <cmath>

#include "io/elements.hpp"
#include "io/fault.hpp"
#include "io/gguf.hpp"
#include "io/notes.hpp"
#include "io/utf8.hpp"

namespace plait::io {
namespace {

using Values = std::span<const MetadataValue>;

/// The types that llama.cpp expects, where they lose nothing: 32 bits, and unsigned for a lone count. Nothing if the
/// values have no type in common.
std::optional<GgufValue> gguf_type_of(Values values, bool is_list) {
  using enum GgufValue;
  const auto holds = [](GgufValue type, const MetadataValue::Variant& value) {
    if (const auto* whole = std::get_if<std::int64_t>(&value))
      return type == i64 || (type == u32 && std::in_range<std::uint32_t>(*whole)) ||
             (type == i32 && std::in_range<std::int32_t>(*whole)) || (type == u64 && *whole >= 0);
    if (const auto* real = std::get_if<double>(&value))
      return type == f64 || (type == f32 && (std::isnan(*real) || static_cast<float>(*real) == *real));
    constexpr GgufValue kOthers[] = {text, flag, i64, u64, f64, list};
    return type == kOthers[value.index()];
  };
  for (const GgufValue type : {is_list ? i32 : u32, i32, u32, i64, u64, f32, f64, flag, text, list})
    if (std::ranges::all_of(values, [&](const MetadataValue& value) { return holds(type, value.variant()); }))
      return type;
  return {};
}

class GgufHeaderWriter {
 public:
  template <class T>
  void number(T value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void text(const std::string& value) {
    number<std::uint64_t>(value.size());
    bytes += value;
  }

  /// Their type, in a list their count, and then each of them.
  void values(const std::string& key, Values all, int depth) {
    const std::optional<GgufValue> type = gguf_type_of(all, depth > 0);
    if (!type) fail<TypeError>("save: the list '{}' of the metadata has values of several kinds", excerpt(key));
    if ((count_ += all.size()) > kMostGgufValues || depth > kDeepestGgufList)
      fail<ValueError>("save: the metadata is over the limit of {} values, in lists at most {} deep", kMostGgufValues,
                       kDeepestGgufList);
    number(static_cast<std::uint32_t>(*type));
    if (depth > 0) number<std::uint64_t>(all.size());
    for (const MetadataValue& value : all) {
      const auto* const large = std::get_if<std::uint64_t>(&value.variant());
      switch (*type) {
        case GgufValue::u32:
        case GgufValue::i32: number(static_cast<std::uint32_t>(value.integer())); break;
        case GgufValue::f32: number(static_cast<float>(value.number())); break;
        case GgufValue::f64: number(value.number()); break;
        case GgufValue::flag: number(value.flag()); break;
        case GgufValue::text: text(value.text()); break;
        case GgufValue::list: values(key, value.list(), depth + 1); break;
        default: number(large != nullptr ? *large : static_cast<std::uint64_t>(value.integer()));
      }
    }
  }

  std::string bytes;

 private:
  std::uint64_t count_ = 0;
};

struct GgufPlace {
  Shape shape;
  std::uint32_t type;
  std::uint64_t bytes;
};

/// Also notes what GGUF cannot say. A dtype that it lacks is stored as the integer of that size.
GgufPlace gguf_place_of(const std::string& name, const Tensor& tensor, Metadata& metadata) {
  const auto note_dtype = [&] { metadata[key_of(Note::dtype, name)] = to_string(tensor.dtype()); };
  if (is_quantized(tensor)) {
    const BlockTraits& format = traits(QuantizedTensor(tensor).format());
    Shape padded = tensor.shape();
    padded.back() = round_up(padded.back(), format.length);
    if (padded != tensor.shape()) metadata[key_of(Note::row_length, name)] = tensor.size(-1);
    if (tensor.dtype() != float32) note_dtype();
    return {padded, format.type, static_cast<std::uint64_t>(numel(padded) / format.length * format.bytes)};
  }
  const auto* stored = std::ranges::find(kGgufDTypes, tensor.dtype(), &std::pair<std::uint32_t, DType>::second);
  if (stored == std::end(kGgufDTypes)) {
    stored = std::ranges::find_if(kGgufDTypes, [&](const auto& row) {
      return !is_floating_point(row.second) && element_size(row.second) == tensor.element_size();
    });
    note_dtype();
  }
  return {tensor.shape(), stored->first, static_cast<std::uint64_t>(tensor.numel() * tensor.element_size())};
}

}  // namespace

void write_gguf(Output& file, const TensorDict& tensors, const Metadata& given) {
  Metadata metadata = given;
  std::erase_if(metadata, [](const auto& item) { return is_note(item.first) || item.first.starts_with("split."); });
  std::vector<GgufPlace> places;
  for (const auto& [name, tensor] : tensors) places.push_back(gguf_place_of(name, tensor, metadata));
  const std::uint64_t alignment = gguf_alignment(metadata);

  GgufHeaderWriter header;
  header.bytes = kGgufMagic;
  header.number<std::uint32_t>(3);
  header.number<std::uint64_t>(tensors.size());
  header.number<std::uint64_t>(metadata.size());
  for (const auto& [key, value] : metadata) {
    check_utf8(key);
    header.text(key);
    header.values(key, {&value, 1}, 0);
  }
  std::uint64_t offset = 0;
  for (auto place = places.begin(); const auto& [name, tensor] : tensors) {
    check_utf8(name);
    header.text(name);
    header.number<std::uint32_t>(place->shape.size());
    for (std::size_t d = place->shape.size(); d-- > 0;) header.number(place->shape[d]);
    header.number(place->type);
    header.number(offset);
    offset += place->bytes + -place->bytes % alignment;
    ++place;
  }
  if (header.bytes.size() > kLongestGgufHeader || tensors.size() > kMostGgufTensors)
    fail<ValueError>("save: a .gguf file has at most {} tensors, and {} bytes of names and metadata", kMostGgufTensors,
                     kLongestGgufHeader);

  const auto pad = [&](std::uint64_t written) { file.write(std::string(-written % alignment, '\0')); };
  file.write(header.bytes);
  pad(header.bytes.size());
  for (auto place = places.begin(); const auto& [name, tensor] : tensors) {
    write_elements(file, is_quantized(tensor) ? blocks_to_save(tensor) : tensor);
    pad(place++->bytes);
  }
}

}  // namespace plait::io
