// The input is a .gguf file, which is read from a path, from a stream and as metadata.

#include <sstream>

#include <plait/plait.hpp>

#include "fuzz/files.hpp"
#include "fuzz/target.hpp"

namespace plait::fuzz {
namespace {

std::string as_gguf(const TensorDict& tensors, const Metadata& metadata) {
  std::ostringstream stream;
  save(tensors, stream, {.metadata = metadata, .format = FileFormat::gguf});
  return stream.str();
}

bool check_gguf(std::string_view input) {
  const std::filesystem::path path = file_holding("given.gguf", input);
  const auto tensors = unless_refused<FileError>([&] { return load_dict(path); });
  const auto metadata = unless_refused<FileError>([&] { return load_metadata(path); });
  if (!tensors) return false;
  require(metadata.has_value(), "a file that loads has metadata");
  std::istringstream stream{std::string(input)};
  const TensorDict copied = load_dict(stream);
  for (const auto& [name, tensor] : *tensors) {
    if (!is_quantized(tensor) || tensor.numel() == 0) continue;
    const Tensor rows = tensor.view({-1, tensor.size(-1)});
    require(dequantize(tensor).shape() == tensor.shape(), "a quantised tensor decodes");
    eval(nn::functional::linear(ones({rows.size(1)}), rows));
  }
  require(are_same(*tensors, copied), "a mapped file gives what a stream does, after a product too");

  // A padded alignment would make a small input a large output.
  Metadata kept = *metadata;
  kept.erase("general.alignment");
  const std::string saved = as_gguf(*tensors, kept);
  const std::filesystem::path again = file_holding("saved.gguf", saved);
  require(are_same(load_dict(again), *tensors) && as_gguf(*tensors, load_metadata(again)) == saved,
          "what loads is saved and loads the same");
  return true;
}

}  // namespace

Target gguf_target() {
  using List = MetadataValue::List;
  const Tensor weight = linspace(-1, 1, 80).view({2, 40});
  const Tensor blocks = (arange(210) % 50).to(uint8).view({1, 210});
  const auto text = [](const std::string& word) { return little_endian(word.size(), 8) + word; };
  return {
      "gguf",
      check_gguf,
      {as_gguf({}, {}), as_gguf(sample_tensors(), {{"general.alignment", 8}}),
       as_gguf({{"a", quantize(weight)}, {"b", quantize(weight, 4).to(float16)}}, {{"n", -1}, {"x", 0.5}, {"t", "é"}}),
       as_gguf({{"k", QuantizedTensor::from_blocks(blocks, BlockFormat::q6_k, {1, 256})}},
               {{"lists", List{List{1, 2}, List{"a"}, List{true}}}})},
      {"GGUF", text("general.alignment"), text("split.count"), text("split.no"), text("split.tensors.count"),
       text("plait.dtype.a"), text("plait.row_length.a"), text("bool"), little_endian(9, 4), little_endian(256, 8),
       little_endian(1ULL << 32, 8), little_endian(1ULL << 62, 8), little_endian(UINT64_MAX, 8)}};
}

}  // namespace plait::fuzz
