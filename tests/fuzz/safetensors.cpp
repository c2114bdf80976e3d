// The input is a .safetensors file, which is also read as metadata. Or, so that a header can change
// in length, it starts with '{' and is the header, kElements and the elements.

#include <algorithm>

#include <nlohmann/json.hpp>

#include <plait/plait.hpp>

#include "fuzz/files.hpp"
#include "fuzz/target.hpp"

namespace plait::fuzz {
namespace {

constexpr std::string_view kElements = "<elements>";

/// Reads the file the plain way, through a tree of the whole header.
void check_against_tree(const TensorDict& tensors, const Metadata& metadata, std::string_view file) {
  std::size_t length = 0;
  for (int i = 0; i < 8; ++i) length |= std::size_t{take_byte(file)} << 8 * i;
  nlohmann::json header = nlohmann::json::parse(file.substr(0, length));
  const nlohmann::json pairs = header["__metadata__"];
  header.erase("__metadata__");
  require(pairs.size() == metadata.size() && header.size() == tensors.size(), "nothing in the header is left out");
  for (const auto& [key, text] : metadata) require(pairs.at(key) == text.text(), "the metadata is that of the header");
  for (const auto& [name, tensor] : tensors) {
    const nlohmann::json& entry = header.at(name);
    const Shape stored = is_quantized(tensor) ? QuantizedTensor(tensor).blocks().shape() : tensor.shape();
    require(std::ranges::equal(entry.at("shape").get<std::vector<std::int64_t>>(), stored), "shapes are kept");
    const auto offsets = entry.at("data_offsets").get<std::vector<std::size_t>>();
    require(holds_elements(tensor, std::string(file.substr(length + offsets[0], offsets[1] - offsets[0]))),
            "the elements are those of the file");
  }
}

bool check_safetensors(std::string_view input) {
  std::string file(input);
  if (input.starts_with('{')) {
    const std::string_view header = take_until(input, kElements);
    file = little_endian(header.size(), 8).append(header).append(input);
  }
  const std::filesystem::path path = file_holding("given.safetensors", file);
  const auto tensors = unless_refused<FileError>([&] { return load_dict(path); });
  const auto metadata = unless_refused<FileError>([&] { return load_metadata(path); });
  if (!tensors) return false;
  require(metadata.has_value(), "a file that loads has metadata");
  check_against_tree(*tensors, *metadata, file);

  const std::filesystem::path saved = scratch_path("saved.safetensors");
  save(*tensors, saved, {.metadata = *metadata});
  // What plait notes of a tensor is written anew.
  const auto users = [](Metadata all) {
    std::erase_if(all, [](const auto& item) { return item.first.starts_with("plait."); });
    return all;
  };
  require(are_same(load_dict(saved), *tensors) && users(load_metadata(saved)) == users(*metadata),
          "what loads is saved and loads the same");
  return true;
}

}  // namespace

Target safetensors_target() {
  TensorDict tensors = sample_tensors();
  tensors.set("q", quantize(ones({2, 3}), 4));
  save(tensors, scratch_path("saved.safetensors"), {.metadata = {{"epoch", "3"}}});
  const std::string entry = R"("b":{"dtype":"F64","shape":[0],"data_offsets":[0,0]},)";
  const std::string loose =
      R"({"/":{"data_offsets":[1,5],"note":[{"shape":-1.5},true],"shape":[],"dtype":"F32"},"__metadata__":null,)"
      "\n\t"
      R"("\ud83d\ude42":{"dtype":"BOOL","shape":[1],"data_offsets":[0,1]}}<elements>12345)";
  return {"safetensors",
          check_safetensors,
          {contents_of(scratch_path("saved.safetensors")), "{}", R"({"__metadata__":{"a":"\u00e9\n","":""}})",
           R"({"a/b":{"dtype":"BF16","shape":[2,1],"data_offsets":[0,4]}}<elements>1234)", loose},
          {entry,
           std::string(kElements),
           R"("__metadata__":)",
           R"("dtype":)",
           R"("shape":)",
           R"("data_offsets":)",
           R"("U8")",
           R"("I64")",
           R"("F8_E4M3")",
           R"("a":"b",)",
           "\\u0000",
           "\\ud800",
           "null",
           "0,",
           "1,",
           "[[[[[[[[",
           "4294967296,",
           "9223372036854775807",
           "18446744073709551615",
           "1e999",
           "\xef\xbb\xbf"}};
}

}  // namespace plait::fuzz
