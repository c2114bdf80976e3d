#include "io/safetensors.hpp"

#include <algorithm>
#include <numeric>

#include "core/dtypes.hpp"
#include "io/choice.hpp"
#include "io/notes.hpp"

namespace plait::io {
namespace {

using Entry = SafetensorsHeader::Entry;

constexpr std::size_t kLengthBytes = 8;
// The limit that the format sets.
constexpr std::uint64_t kLongestJson = 100'000'000;

Encoding encoding_of(const Entry& entry) {
  const DTypeTraits* row = std::ranges::find(kDTypes, entry.dtype, &DTypeTraits::safetensors);
  if (row == std::end(kDTypes)) fail<Fault>("plait has no dtype for '{}'", excerpt(entry.dtype));
  return {row->dtype, entry.shape};
}

void check_size(const Entry& entry) {
  on_tensor(entry.name, [&] {
    const Encoding encoding = encoding_of(entry);
    if (encoding.bytes() != entry.end - entry.begin)
      fail<Fault>("{} of shape {} takes {} bytes, but its offsets span {}", encoding.dtype, encoding.shape,
                  encoding.bytes(), entry.end - entry.begin);
  });
}

/// The places of `count` items when they are sorted by `key`, ties staying as they are.
template <class Key>
std::vector<std::size_t> order_by(std::size_t count, const Key& key) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  return order;
}

std::vector<std::size_t> order_in_file(const std::vector<Entry>& entries) {
  return order_by(entries.size(), [&](std::size_t i) { return std::pair(entries[i].begin, entries[i].end); });
}

void check_coverage(const std::vector<Entry>& entries, const Input& elements) {
  std::uint64_t covered = 0;
  for (const std::size_t i : order_in_file(entries)) {
    const Entry& entry = entries[i];
    if (entry.end < entry.begin)
      fail<Fault>("tensor '{}' ends at offset {}, before it begins at {}", excerpt(entry.name), entry.end, entry.begin);
    if (entry.begin != covered)
      fail<Fault>("tensor '{}' {}: it begins at offset {}, not {}", excerpt(entry.name),
                  entry.begin < covered ? "overlaps another" : "follows a gap", entry.begin, covered);
    covered = entry.end;
  }
  elements.require(covered, "elements");
  if (elements.remaining() > covered)
    fail<Fault>("the tensors take {} bytes, but {} follow the header", covered, elements.remaining());
}

/// A quantised tensor is stored as its blocks.
Tensor with_notes(const std::string& name, const Tensor& tensor, Metadata& metadata) {
  if (!is_quantized(tensor)) return tensor;
  metadata[key_of(Note::format, name)] = to_string(QuantizedTensor(tensor).format());
  metadata[key_of(Note::row_length, name)] = std::to_string(tensor.size(-1));
  metadata[key_of(Note::dtype, name)] = to_string(tensor.dtype());
  return blocks_to_save(tensor);
}

Tensor as_noted(const std::string& name, Tensor stored, const Metadata& metadata) {
  const MetadataValue* const format = find_note(metadata, Note::format, name);
  if (format == nullptr) return stored;
  const MetadataValue *length = find_note(metadata, Note::row_length, name),
                      *dtype = find_note(metadata, Note::dtype, name);
  return on_tensor(name, [&] {
    if (length == nullptr || dtype == nullptr) fail<Fault>("the metadata gives only part of its quantisation");
    return Quantization{block_format_in(*format), length_in(*length), dtype_in(*dtype)}.of(stored);
  });
}

}  // namespace

SafetensorsHeader read_safetensors_header(RandomInput& file) {
  const std::uint64_t length = file.read_unsigned(kLengthBytes, "header length");
  if (length > kLongestJson)
    fail_as_foreign({reinterpret_cast<const char*>(&length), kLengthBytes}, "a .safetensors file",
                    fmt::format("its header claims {} bytes, over the limit of {}", length, kLongestJson));
  SafetensorsHeader header = parse_safetensors_header(file.read_text(length, "header"));
  check_coverage(header.entries, file);
  return header;
}

TensorDict read_safetensors(RandomInput& file, const SafetensorsHeader& header, const LoadOptions& options) {
  const std::vector<Entry>& entries = header.entries;
  const Choice choice(options);
  TensorDict tensors;
  for (const Entry& entry : entries) {
    if (!choice.takes(entry.name)) continue;
    check_size(entry);
    if (tensors.contains(entry.name)) fail<Fault>("the name '{}' appears twice", excerpt(entry.name));
    tensors.set(entry.name, {});
  }
  for (const std::size_t i : order_in_file(entries)) {
    const Entry& entry = entries[i];
    if (choice.takes(entry.name)) {
      tensors.set(entry.name, as_noted(entry.name, read_elements(file, encoding_of(entry), options), header.metadata));
    } else {
      file.seek(file.position() + entry.end - entry.begin);
    }
  }
  return tensors;
}

void write_safetensors(Output& file, const TensorDict& given, const Metadata& given_metadata) {
  Metadata metadata = given_metadata;
  std::erase_if(metadata, [](const auto& item) { return is_note(item.first); });
  for (const auto& [key, value] : metadata)
    if (!std::holds_alternative<std::string>(value.variant()))
      fail<TypeError>(
          "save: the value of '{}' in the metadata must be a string; only .gguf holds integers, floats and lists",
          excerpt(key));
  TensorDict tensors;
  for (const auto& [name, tensor] : given) tensors.set(name, with_notes(name, tensor, metadata));
  const auto items = tensors.begin();
  // With the widest elements first, every tensor is aligned for readers that map the file.
  const std::vector<std::size_t> order =
      order_by(tensors.size(), [&](std::size_t i) { return -static_cast<int>(items[i].second.element_size()); });
  SafetensorsHeader header{std::vector<Entry>(tensors.size()), metadata};
  std::uint64_t offset = 0;
  for (const std::size_t i : order) {
    const auto& [name, tensor] = items[i];
    const std::uint64_t end = offset + tensor.numel() * tensor.element_size();
    header.entries[i] = {name, std::string(traits(tensor.dtype()).safetensors), tensor.shape(), offset, end};
    offset = end;
  }

  std::string json = format_safetensors_header(header);
  json.append(-json.size() % kLengthBytes, ' ');
  const std::uint64_t length = json.size();
  if (length > kLongestJson)
    fail<ValueError>("save: the names and metadata take {} bytes, over the format's limit of {}", length, kLongestJson);
  file.write({reinterpret_cast<const char*>(&length), kLengthBytes});
  file.write(json);
  for (const std::size_t i : order) write_elements(file, items[i].second);
}

}  // namespace plait::io
