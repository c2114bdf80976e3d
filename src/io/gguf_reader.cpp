#include <algorithm>

#include "io/choice.hpp"
#include "io/elements.hpp"
#include "io/gguf.hpp"
#include "io/notes.hpp"
#include "io/shards.hpp"

namespace plait::io {
namespace {

[[noreturn]] void fail_gguf_type(std::uint32_t type) {
  static constexpr std::pair<std::uint32_t, const char*> kOthers[] = {
      {9, "Q8_1"},      {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"},  {19, "IQ1_S"},
      {21, "IQ3_S"},    {22, "IQ2_S"}, {23, "IQ4_XS"},  {29, "IQ1_M"},  {31, "Q4_0_4_4"}, {32, "Q4_0_4_8"},
      {33, "Q4_0_8_8"}, {34, "TQ1_0"}, {35, "TQ2_0"},   {39, "MXFP4"},  {40, "NVFP4"},    {41, "Q1_0"}};
  for (const auto& [number, name] : kOthers)
    if (number == type) fail<Fault>("plait cannot read its type, {}; take the model in another, such as Q4_K_M", name);
  fail<Fault>("plait cannot read its type, which has the unknown number {}", type);
}

/// A tensor that is wanted.
struct GgufTensor {
  const GgufHeader::Entry* entry;
  Encoding encoding;
  std::optional<Quantization> quantization = {};
};

GgufTensor describe_entry(const GgufHeader::Entry& entry, const Metadata& metadata) {
  const MetadataValue* const dtype = find_note(metadata, Note::dtype, entry.name);
  for (const auto& [type, stored] : kGgufDTypes) {
    if (type != entry.type) continue;
    const DType meant = dtype != nullptr ? dtype_in(*dtype) : stored;
    if (element_size(meant) != element_size(stored)) fail<Fault>("{} cannot stand for {}", stored, meant);
    return {&entry, {meant, entry.shape}};
  }
  const BlockTraits* const format = std::ranges::find(kBlockFormats, entry.type, &BlockTraits::type);
  if (format == std::end(kBlockFormats)) fail_gguf_type(entry.type);
  Encoding bytes{uint8, entry.shape};
  static_cast<void>(bytes.bytes());  // checks the shape
  if (entry.shape.empty() || entry.shape.back() % format->length != 0)
    fail<Fault>("shape {} is not whole blocks of {}, which have {} elements", entry.shape, format->name,
                format->length);
  bytes.shape.back() = format->row_bytes(entry.shape.back());
  const MetadataValue* const length = find_note(metadata, Note::row_length, entry.name);
  return {&entry, bytes,
          Quantization{format->format, length != nullptr ? length_in(*length) : entry.shape.back(),
                       dtype != nullptr ? dtype_in(*dtype) : float32}};
}

/// Adds the chosen tensors of one part. The `metadata` is that of the first.
void read_gguf_part(RandomInput& file, const GgufHeader& header, const Metadata& metadata, const LoadOptions& options,
                    TensorDict& tensors) {
  const Choice choice(options);
  std::vector<GgufTensor> wanted;
  for (const GgufHeader::Entry& entry : header.entries) {
    if (!choice.takes(entry.name)) continue;
    if (tensors.contains(entry.name)) fail<Fault>("the name '{}' appears twice", excerpt(entry.name));
    tensors.set(entry.name, {});
    on_tensor(entry.name, [&] { wanted.push_back(describe_entry(entry, metadata)); });
  }
  std::ranges::sort(wanted, {}, [](const GgufTensor& x) { return x.entry->offset; });
  const bool is_mapped = file.map();
  const std::uint64_t start = std::min(header.start, file.size()), alignment = gguf_alignment(header.metadata);
  std::uint64_t end = 0;
  for (const GgufTensor& x : wanted) {
    on_tensor(x.entry->name, [&] {
      const std::uint64_t offset = x.entry->offset, bytes = x.encoding.bytes();
      if (offset % alignment != 0) fail<Fault>("its offset, {}, is not a multiple of {}", offset, alignment);
      if (bytes > 0 && offset < end) fail<Fault>("it overlaps another");
      file.seek(start + std::min(offset, file.size() - start));
      Tensor read = read_elements(file, x.encoding, options);
      if (x.quantization) read = x.quantization->of(read, is_mapped && read.device().is_cpu() && !options.map_location);
      tensors.set(x.entry->name, std::move(read));
      if (bytes > 0) end = offset + bytes;
    });
  }
  file.seek(file.size());
}

/// The files of a model that llama.cpp has split, which are named as in `model-00001-of-00003.gguf`.
class GgufParts {
 public:
  GgufParts(const GgufHeader& given, const std::filesystem::path* path)
      : count(number_in(given, "split.count", 1)), own(number_in(given, "split.no", 0)) {
    if (count <= 1) return;
    const std::string ending = ending_of(own);
    if (path == nullptr || !path->native().ends_with(ending) || own >= count)
      fail<Fault>("it is part {} of {}; to find the others it must be loaded by a path that ends in '{}'", own + 1,
                  count, ending);
    stem_ = path->native().substr(0, path->native().size() - ending.size());
  }

  /// Returns `work(file, header)` for one of them.
  template <class F>
  auto with(int64_t part, bool keeps_lists, const F& work) const {
    const std::filesystem::path path = stem_ + ending_of(part);
    return on_shard(path.filename(), [&] {
      InputFile file(path);
      GgufHeader header = read_gguf_header(file, keeps_lists);
      if (number_in(header, "split.no", -1) != part || number_in(header, "split.count", 1) != count)
        fail<Fault>("it is not part {} of {}", part + 1, count);
      return work(file, header);
    });
  }

  static int64_t number_in(const GgufHeader& header, const char* key, int64_t otherwise) {
    const auto found = header.metadata.find(key);
    if (found == header.metadata.end()) return otherwise;
    const auto* const number = std::get_if<int64_t>(&found->second.variant());
    if (number == nullptr || *number < 0 || *number > INT32_MAX) fail<Fault>("{} is not a count", key);
    return *number;
  }

  const int64_t count, own;

 private:
  std::string ending_of(int64_t part) const { return fmt::format("-{:05}-of-{:05}.gguf", part + 1, count); }

  std::string stem_;
};

}  // namespace

TensorDict read_gguf(RandomInput& file, const std::filesystem::path* path, const LoadOptions& options) {
  GgufHeader first = read_gguf_header(file, false);
  const GgufParts parts(first, path);
  TensorDict tensors;
  if (parts.count <= 1) {
    read_gguf_part(file, first, first.metadata, options, tensors);
  } else {
    int64_t found = 0;
    for (int64_t part = 0; part < parts.count; ++part) {
      parts.with(part, false, [&](RandomInput& input, const GgufHeader& header) {
        if (part == 0) first = header;
        found += std::ssize(header.entries);
        read_gguf_part(input, header, first.metadata, options, tensors);
      });
    }
    if (const int64_t due = GgufParts::number_in(first, "split.tensors.count", found); due != found)
      fail<Fault>("its parts should have {} tensors, but have {}", due, found);
  }
  Choice(options).check_all_in(tensors);
  return tensors;
}

Metadata read_gguf_metadata(const RandomInput& file, const std::filesystem::path* path) {
  GgufHeader header = read_gguf_header(file, true);
  if (GgufParts::number_in(header, "split.no", 0) == 0 || GgufParts::number_in(header, "split.count", 1) <= 1)
    return std::move(header.metadata);
  return GgufParts(header, path).with(0, true, [](RandomInput&, GgufHeader& first) {
    return std::move(first.metadata);
  });
}

}  // namespace plait::io
