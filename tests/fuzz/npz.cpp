// A change to a real archive seldom gets past its checksums. So an input that starts with kMember is a recipe, from
// which an archive with the right checksums is built, and any other is the file itself.
//
// For each member a recipe has kMember, a byte of Flags, a name, a line break and the contents. It may end with kDamage
// and triples of bytes: a distance from the archive's end in two, and bits to flip there.

#include <zlib.h>

#include <algorithm>

#include "fuzz/files.hpp"
#include "fuzz/target.hpp"

namespace plait::fuzz {
namespace {

constexpr std::string_view kMember = "<member>";
constexpr std::string_view kDamage = "<damage>";

enum Flags : std::uint8_t {
  kDeflated = 1,
  kNamedInUtf8 = 2,
  kSizesInZip64 = 4,
  kHoldsLessThanClaimed = 8,
  kHoldsMoreThanClaimed = 16,
  kListedTwice = 32
};

std::string deflated(std::string contents) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -9, 1, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, contents.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(contents.data());
  stream.avail_in = contents.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

class ArchiveBuilder {
 public:
  void add(unsigned flags, const std::string& name, std::string contents) {
    std::uint64_t size = contents.size();
    if ((flags & kHoldsLessThanClaimed) != 0) contents.resize(size - size / 16);
    if ((flags & kHoldsMoreThanClaimed) != 0) contents += "more";
    held.push_back(contents);
    const auto checksum = crc32(0, reinterpret_cast<const Bytef*>(contents.data()), contents.size());
    if ((flags & kDeflated) != 0) contents = deflated(contents);
    std::uint64_t packed_size = contents.size();
    std::string extra;
    if ((flags & kSizesInZip64) != 0) {
      extra = little_endian(1, 2) + little_endian(16, 2) + little_endian(size, 8) + little_endian(packed_size, 8);
      size = packed_size = UINT32_MAX;
    }
    const std::string fields = little_endian(45, 2) + little_endian((flags & kNamedInUtf8) != 0 ? 0x800 : 0, 2) +
                               little_endian((flags & kDeflated) != 0 ? Z_DEFLATED : 0, 6) +
                               little_endian(checksum, 4) + little_endian(packed_size, 4) + little_endian(size, 4) +
                               little_endian(name.size(), 2) + little_endian(extra.size(), 2);
    const std::string entry = "PK\1\2" + little_endian(45, 2) + fields + std::string(10, '\0') +
                              little_endian(members_.size(), 4) + name + extra;
    for (int copies = (flags & kListedTwice) != 0 ? 2 : 1; copies > 0; --copies, ++count_) directory_ += entry;
    members_ += "PK\3\4" + fields + name + extra + contents;
  }

  std::string archive() const {
    return members_ + directory_ + "PK\5\6" + little_endian(0, 4) + little_endian(count_, 2) +
           little_endian(count_, 2) + little_endian(directory_.size(), 4) + little_endian(members_.size(), 4) +
           little_endian(0, 2);
  }

  /// What each member really holds.
  std::vector<std::string> held;

 private:
  std::string members_;
  std::string directory_;
  int count_ = 0;
};

std::string damaged(std::string archive, std::string_view damage) {
  while (!damage.empty()) {
    std::size_t distance = take_byte(damage);
    distance += take_byte(damage) << 8;
    archive.rbegin()[distance % archive.size()] ^= static_cast<char>(take_byte(damage));
  }
  return archive;
}

std::optional<TensorDict> load_and_save_npz(std::string_view archive) {
  auto tensors = unless_refused<FileError>([&] { return load_dict(file_holding("given.npz", archive)); });
  if (!tensors) return tensors;
  const bool can_be_saved = std::ranges::none_of(*tensors, [](const auto& item) {
    return std::ranges::any_of(item.first, [](unsigned char byte) { return byte < ' '; });
  });
  const auto again = unless_refused<ValueError>([&] {
    save(*tensors, scratch_path("saved.npz"), {.compress = archive.size() % 8 == 0});
    return load_dict(scratch_path("saved.npz"));
  });
  require(again ? are_same(*again, *tensors) : !can_be_saved, "what loads is saved and loads the same");
  return tensors;
}

bool check_npz(std::string_view input) {
  if (!input.starts_with(kMember)) return load_and_save_npz(input).has_value();
  std::string_view recipe = take_until(input, kDamage).substr(kMember.size());
  ArchiveBuilder builder;
  while (!recipe.empty()) {
    std::string_view member = take_until(recipe, kMember);
    const unsigned flags = take_byte(member);
    const std::string name(take_until(member, "\n"));
    builder.add(flags, name, std::string(member));
  }
  const std::optional<TensorDict> tensors = load_and_save_npz(damaged(builder.archive(), input));
  if (!tensors) return false;

  // Damage may reorder members or rename them, and a member may hold a whole archive.
  const auto is_plain = [](const std::string& member) { return member.find("PK") == std::string::npos; };
  if (!input.empty() || !std::ranges::all_of(builder.held, is_plain)) return true;
  TensorDict::const_iterator next = tensors->begin();
  for (const std::string& member : builder.held) {
    const auto alone = unless_refused<FileError>([&] { return load(file_holding("member.npy", member)); });
    if (alone) require(next != tensors->end() && are_same(next++->second, *alone), "a member loads as it does alone");
  }
  require(next == tensors->end(), "each tensor comes from a member");
  return true;
}

}  // namespace

Target npz_target() {
  const auto member = [](unsigned flags, const char* name, const std::string& contents) {
    return std::string(kMember) + static_cast<char>(flags) + name + '\n' + contents;
  };
  const std::vector<std::string> arrays = npy_target().seeds;
  std::vector<std::string> seeds{member(0, "run/", "") + member(kDeflated, "run/._a.npy", "attributes") +
                                     member(0, "bare", arrays[0]) + member(0, "\x82.npy", arrays[1]),
                                 member(kDeflated, "a.npy", arrays[0]) + std::string(kDamage) + little_endian(60, 3)};
  for (unsigned i = 0; i < arrays.size(); ++i) seeds.push_back(member(i % kHoldsLessThanClaimed, "é.npy", arrays[i]));
  for (const bool compress : {false, true}) {
    for (const TensorDict& tensors : {sample_tensors(), TensorDict()}) {
      save(tensors, scratch_path("saved.npz"), {.compress = compress});
      seeds.push_back(contents_of(scratch_path("saved.npz")));
    }
  }
  std::vector<std::string> words = npy_target().dictionary;
  words.insert(words.end(), {std::string(kMember), std::string(kDamage), ".npy\n", ".pkl\n", "/._", "PK\1\2", "PK\5\6",
                             "PK\6\6", "PK\6\7", "\xff\xff\xff\xff", "\xed\xa0\x80", seeds.back()});
  return {"npz", check_npz, seeds, words};
}

}  // namespace plait::fuzz
