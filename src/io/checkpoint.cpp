#include <plait/checkpoint.hpp>

#include <plait/factories.hpp>

#include "io/files.hpp"
#include "io/flat_states.hpp"
#include "io/outline.hpp"
#include "io/version1.hpp"

namespace plait {
namespace {

void check_suffix(const char* operation, const std::filesystem::path& path) {
  if (file_format(path) == FileFormat::npy)
    fail<ValueError>("{}: '{}' holds one tensor; a checkpoint needs .safetensors or .npz", operation, path.native());
}

/// An archive has no metadata, and keeps the outline as a member.
std::optional<std::string> take_outline(io::Dictionary& file, bool is_archive) {
  if (auto pair = file.metadata.extract(io::kOutlineName)) return std::move(pair.mapped());
  if (!is_archive || !file.tensors.contains(io::kOutlineName)) return std::nullopt;
  const Tensor bytes = file.tensors[io::kOutlineName];
  file.tensors.erase(io::kOutlineName);
  if (bytes.numel() > static_cast<std::int64_t>(io::kLongestOutline) + 1)
    fail<io::Fault>("the checkpoint's outline is over the limit of {} bytes", io::kLongestOutline);
  return io::text_in(bytes).value_or("");
}

}  // namespace

void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path, const SaveOptions& options) {
  check_suffix("save_checkpoint", path);
  if (options.metadata.contains(io::kOutlineName))
    fail<ValueError>("save_checkpoint: the key '{}' of the metadata is the checkpoint's own", io::kOutlineName);
  io::Dictionary file = io::on_file("save_checkpoint", path, [&] {
    io::Dictionary made{{}, options.metadata};
    std::string outline = io::write_outline(checkpoint, made.tensors);
    if (file_format(path) == FileFormat::npz) {
      made.tensors.set(io::kOutlineName, io::text_as_tensor(outline));
    } else {
      made.metadata[io::kOutlineName] = std::move(outline);
    }
    return made;
  });
  save(file.tensors, path, {std::move(file.metadata), options.compress});
}

io::LoadedCheckpoint io::read_checkpoint(const std::filesystem::path& path, const LoadOptions& options) {
  check_suffix("load_checkpoint", path);
  return on_file("load_checkpoint", path, [&]() -> LoadedCheckpoint {
    Dictionary file = read_dictionary(path, options);
    if (std::optional<std::string> outline = take_outline(file, file_format(path) == FileFormat::npz))
      return {read_outline(upgraded_outline(std::move(*outline)), file.tensors), true};
    Checkpoint parts = grouped_by_slash(file.tensors);
    const bool is_checkpoint = !parts.empty() && !parts.contains("");
    return {std::move(parts), is_checkpoint};
  });
}

Checkpoint load_checkpoint(const std::filesystem::path& path, const LoadOptions& options) {
  return io::read_checkpoint(path, options).checkpoint;
}

Tensor get_rng_state(const Generator& generator) {
  const Generator::State state = generator.get_state();
  return tensor(std::vector{state.seed, state.drawn}, {.device = Device()});
}

void set_rng_state(const Tensor& state, const Generator& generator) {
  if (state.dtype() != uint64 || state.shape() != Shape{2})
    fail<ValueError>("set_rng_state: expected what get_rng_state or get_state returns, not {}", state.summary());
  const std::vector<std::uint64_t> words = state.to_vector<std::uint64_t>();
  generator.set_state({words[0], words[1]});
}

}  // namespace plait
