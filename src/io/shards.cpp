#include "io/shards.hpp"

#include <algorithm>
#include <charconv>

#include <nlohmann/json.hpp>

#include "io/choice.hpp"
#include "io/files.hpp"
#include "io/safetensors.hpp"

namespace plait::io {
namespace {

namespace fs = std::filesystem;

/// From each name to its shard, in the order of the names.
std::map<std::string, std::string> parse_index(Input& input) {
  constexpr std::uint64_t kLongestIndex = 100'000'000;
  if (input.size() > kLongestIndex) fail<Fault>("the index is over the limit of {} bytes", kLongestIndex);
  const nlohmann::json index = nlohmann::json::parse(input.read_text(input.size(), "the index"), nullptr, false);
  const auto found = index.find("weight_map");
  if (found == index.end() || !found->is_object())
    fail<Fault>("it is not an index of shards, which is a JSON object with a 'weight_map'");
  std::map<std::string, std::string> shards;
  for (const auto& [name, shard] : found->items()) {
    if (!shard.is_string()) fail<Fault>("the index does not give a file for '{}'", excerpt(name));
    shards.emplace(name, shard.get<std::string>());
  }
  return shards;
}

/// The real path of a shard. In Hugging Face's cache the index and the shards are all links into one other folder, so a
/// link may also lead to a neighbour of the real index.
fs::path find_shard(const fs::path& index, const fs::path& name) {
  const auto fail_outside = [] { fail<Fault>("it lies outside the folder of the index"); };
  if (name.is_absolute() || std::ranges::count(name, "..") > 0 || name.native().find('\0') != std::string::npos)
    fail_outside();
  const fs::path folder = fs::canonical(("." / index).parent_path());
  fs::path shard = fs::canonical(folder / name);
  const bool is_within = std::ranges::mismatch(folder, shard).in1 == folder.end();
  if (!is_within && shard.parent_path() != fs::canonical(index).parent_path()) fail_outside();
  return shard;
}

std::vector<fs::path> files_ending_in(const fs::path& folder, std::string_view ending) {
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(ending) && !name.starts_with('.')) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

/// Throws Fault if a name such as `model-00001-of-00003.safetensors` shows that some of `count` shards are missing.
void check_shard_count(const std::string& name, std::size_t count) {
  constexpr std::string_view kOf = "-of-";
  const std::size_t place = name.rfind(kOf);
  std::size_t stated = 0;
  if (place != std::string::npos) std::from_chars(&name[place + kOf.size()], name.data() + name.size(), stated);
  if (stated > count) fail<Fault>("it is one of {}, but the folder has {}", stated, count);
}

TensorDict read_unindexed(const std::vector<fs::path>& shards, const LoadOptions& options) {
  const Choice choice(options);
  TensorDict tensors;
  for (const fs::path& shard : shards) {
    on_shard(shard.filename(), [&] {
      check_shard_count(shard.filename(), shards.size());
      InputFile file(shard, options.mmap);
      for (const auto& [name, tensor] : read_safetensors(file, read_safetensors_header(file), options)) {
        if (tensors.contains(name)) fail<Fault>("the name '{}' is in another shard too", excerpt(name));
        tensors.set(name, tensor);
      }
    });
  }
  choice.check_all_in(tensors);
  return tensors;
}

}  // namespace

TensorDict read_shards(Input& index, const fs::path& path, const LoadOptions& options) {
  const Choice choice(options);
  TensorDict tensors;
  // By real paths, so that no file is read twice.
  std::map<fs::path, std::vector<std::string>> names_in;
  std::map<std::string, fs::path> paths;
  for (const auto& item : parse_index(index)) {
    const std::string& shard = item.second;
    if (!choice.takes(item.first)) continue;
    if (!paths.contains(shard)) paths[shard] = on_shard(shard, [&] { return find_shard(path, shard); });
    names_in[paths[shard]].push_back(item.first);
    tensors.set(item.first, {});
  }
  choice.check_all_in(tensors);
  LoadOptions of_shard = options;
  for (const auto& item : paths) {
    auto names = names_in.extract(item.second);
    if (!names) continue;
    of_shard.names = std::move(names.mapped());
    on_shard(item.first, [&] {
      InputFile file(item.second, options.mmap);
      Contents contents = read_contents(file, file_format(item.first), of_shard);
      const std::optional<TensorDict> found = tensors_in(std::move(contents));
      if (!found) fail<Fault>("it is not a dictionary of tensors");
      for (const auto& [name, tensor] : *found) tensors.set(name, tensor);
    });
  }
  return tensors;
}

TensorDict read_folder(const fs::path& folder, const LoadOptions& options) {
  // Models often come in both forms.
  for (const std::string_view ending : {".safetensors.index.json", ".index.json"}) {
    const std::vector<fs::path> indexes = files_ending_in(folder, ending);
    if (indexes.size() > 1) fail<Fault>("the folder has {} indexes; give the path of one", indexes.size());
    if (indexes.empty()) continue;
    InputFile index(indexes.front());
    return read_shards(index, indexes.front(), options);
  }
  const std::vector<fs::path> shards = files_ending_in(folder, ".safetensors");
  if (shards.empty()) fail<Fault>("the folder has neither an .index.json nor a .safetensors file");
  return read_unindexed(shards, options);
}

}  // namespace plait::io
