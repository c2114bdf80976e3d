// A change to an archive seldom gets past its checksums. So an input that starts with kPickle is only the pickle of a
// file in the old format, which may name the storages "0" and "1", of kStorageSize bytes. Any other is the file itself.

#include <algorithm>
#include <sstream>

#include <plait/plait.hpp>

#include "fuzz/files.hpp"
#include "fuzz/target.hpp"

namespace plait::fuzz {
namespace {

using namespace std::string_literals;

constexpr std::string_view kPickle = "<pickle>";
constexpr int kStorageSize = 24;

std::string pickled(std::string_view text) { return "U"s + static_cast<char>(text.size()) + std::string(text); }

std::string storage_id(const char* type, const char* key, int count) {
  return "(" + pickled("storage") + "ctorch\n" + type + "Storage\n" + pickled(key) + pickled("cpu") + 'K' +
         static_cast<char>(count) + "NtQ";
}

std::string old_file_of(std::string_view pickle) {
  std::string keys;
  std::string storages;
  for (const auto& [key, count] : {std::pair{"0", kStorageSize / 4}, {"1", kStorageSize}}) {
    if (pickle.find(pickled(key)) == std::string_view::npos) continue;
    keys += pickled(key);
    storages += little_endian(count, 8) + std::string(kStorageSize, '\x41');
  }
  return "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.M\xe9\3.}." + std::string(pickle) + "](" + keys +
         "e." + storages;
}

std::string saved_bytes(const Checkpoint& state) {
  std::ostringstream stream;
  save_checkpoint(state, stream);
  return stream.str();
}

bool check_pt(std::string_view input) {
  const std::string file = input.starts_with(kPickle) ? old_file_of(input.substr(kPickle.size())) : std::string(input);
  // Other formats have their own targets.
  if (!file.starts_with("PK") && !file.starts_with('\x80')) return false;
  const std::filesystem::path path = file_holding("given.pt", file);
  const auto state = unless_refused<FileError>([&] { return load_checkpoint(path, {.device = Device()}); });
  unless_refused<Error>([&] {
    return load_checkpoint(path, {.device = Device(), .names = std::vector<std::string>{"w"}, .mmap = true});
  });
  if (!state) return false;

  // Text that is not UTF-8 can be loaded, but not saved.
  const auto saved = unless_refused<ValueError>([&] { return saved_bytes(*state); });
  if (!saved) return true;
  std::istringstream stream(*saved);
  require(saved_bytes(load_checkpoint(stream)) == *saved, "what loads is saved and loads the same");
  return true;
}

}  // namespace

Target pt_target() {
  const std::string hooks = "ccollections\nOrderedDict\n)R";
  const std::string floats = storage_id("Float", "0", kStorageSize / 4);
  const std::string bytes = storage_id("Byte", "1", kStorageSize);
  const std::string arguments = "(" + floats + "K\1K\2K\2\x86K\1K\2\x86\x88" + hooks + "t";
  const std::string function = "ctorch._utils\n_rebuild_tensor_v2\n";
  const std::string tensor = function + arguments + "R";
  const std::string item = "}" + pickled("w") + "K\7s";
  const std::vector<std::string> values{
      tensor,
      "ctorch._utils\n_rebuild_tensor_v3\n(" + bytes + "K\1K\3\x85K\1\x85\x89" + hooks + "ctorch\nuint16\ntR",
      "ctorch._utils\n_rebuild_parameter_with_state\n(" + tensor + "\x88" + hooks + item + "tR",
      "ctorch._tensor\n_rebuild_from_type_v2\n(" + function + "ctorch\nTensor\n" + arguments + item + "tR",
      "cplait\n_rebuild_quantized\n(" + function + "(" + bytes + "K\1K\x12\x85K\1\x85\x89" + hooks + "tR" +
          pickled("Q4_0") + "K\7ctorch\nfloat32\ntR",
      "ctorch\nFloatTensor\n)R(" + floats + "K\1))tb",
      hooks + pickled("w") + bytes + "s}" + pickled("_metadata") + item + "sb",
      "ccollections\nCounter\n" + item + "\x85R",
      "c__builtin__\nset\n](K\1N\x88" + pickled("a") + "e\x85R",
      "c_codecs\nencode\n" + pickled("\xc3\xbf") + pickled("latin1") + "\x86R",
      "ctorch\nSize\nK\2M\1\1\x86\x85R",
      "ctorch\ndevice\n" + pickled("cuda") + "K\1\x86R",
      "](]q\1h\1G12345678J\xff\xff\xff\xff\x8a\x09zyxwvutsr\x8c\1a\x94\x8f(K\1\x90" + "e"s};

  std::vector<std::string> seeds{saved_bytes({{"w", sample_tensors()}, {"epoch", 3}})};
  for (const std::string& value : values) seeds.push_back(std::string(kPickle) + "}" + pickled("w") + value + "s.");
  seeds.push_back(old_file_of(tensor + "."));
  std::vector<std::string> words = values;
  words.insert(words.end(), {std::string(kPickle), floats, bytes, hooks, "cos\nsystem\n", "ctorch\nbool\n", "q\2",
                             "h\2", "h\1h\1\x86q\1", "\x8a\x08\xff\xff\xff\xff\xff\xff\xff\x7f", "PK\1\2", "PK\6\6"});
  return {"pt", check_pt, seeds, words};
}

}  // namespace plait::fuzz
