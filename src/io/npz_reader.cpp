#include <optional>

#include "io/choice.hpp"
#include "io/npz.hpp"
#include "io/zip_reader.hpp"

namespace plait::io {
namespace {

/// Nothing for what else an archive may hold: folders, notes, and the `._` files in which macOS keeps attributes.
std::optional<Tensor> read_member(const ZipReader& archive, const zip_stat_t& member, const LoadOptions& options) {
  const std::string_view name = member.name;
  MemberInput input(archive, member);
  const std::string start = read_npy_start(input);
  if (!start.starts_with(kNpyMagic)) {
    if (name.ends_with(".pkl")) fail<Fault>("it is a pickle; if this is a file of PyTorch's, give it the suffix .pt");
    if (!name.ends_with(kMemberSuffix) || name.substr(name.rfind('/') + 1).starts_with("._")) return std::nullopt;
  }
  return input.read_all([&] { return read_npy(input, start, options); });
}

}  // namespace

TensorDict read_npz(const ZipReader& archive, const LoadOptions& options) {
  const Choice choice(options);
  const std::vector<zip_stat_t>& members = archive.members();
  TensorDict tensors;
  for (const zip_stat_t& member : members) {
    std::string name = member.name;
    if (name.ends_with(kMemberSuffix)) name.resize(name.size() - kMemberSuffix.size());
    if (!choice.takes(name)) continue;
    std::optional<Tensor> tensor;
    try {
      tensor = read_member(archive, member, options);
    } catch (const Fault& fault) {
      fail<Fault>("member '{}': {}{}", excerpt(member.name), fault.what(),
                  choice.takes_all() && members.size() > 1 ? "; `names` can leave it out" : "");
    }
    if (!tensor) continue;
    if (tensors.contains(name)) fail<Fault>("the name '{}' appears twice", excerpt(name));
    tensors.set(std::move(name), std::move(*tensor));
  }
  choice.check_all_in(tensors);
  if (tensors.empty() && !members.empty() && choice.takes_all())
    fail<Fault>("the archive holds no array, only other files such as '{}'", excerpt(members.back().name));
  return tensors;
}

}  // namespace plait::io
