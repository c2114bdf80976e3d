#include <plait/checkpoint.hpp>

#include <istream>
#include <ostream>

#include <plait/factories.hpp>

#include "io/files.hpp"
#include "io/flat_states.hpp"
#include "io/outline.hpp"
#include "io/version1.hpp"

namespace plait {
namespace {

void check_suffix(const char* operation, const std::filesystem::path& path) {
  if (file_format(path) == FileFormat::npy)
    fail<ValueError>("{}: '{}' holds one tensor; a checkpoint needs .safetensors or .npz, or .pt", operation,
                     path.native());
}

/// An archive has no metadata, and keeps the outline as a member.
std::optional<std::string> take_outline(io::Contents& file) {
  if (auto pair = file.metadata.extract(io::kOutlineName)) return pair.mapped().text();
  if (file.format != FileFormat::npz || !file.tensors.contains(io::kOutlineName)) return std::nullopt;
  const Tensor bytes = file.tensors[io::kOutlineName];
  file.tensors.erase(io::kOutlineName);
  if (bytes.numel() > static_cast<std::int64_t>(io::kLongestOutline) + 1)
    fail<io::Fault>("the checkpoint's outline is over the limit of {} bytes", io::kLongestOutline);
  return io::text_in(bytes).value_or("");
}

io::LoadedCheckpoint checkpoint_in(io::Contents& file) {
  if (file.state) return {io::checkpoint_of(*file.state), true};
  if (file.format == FileFormat::npy) fail<io::Fault>("it is a .npy file, which holds one tensor");
  if (std::optional<std::string> outline = take_outline(file))
    return {io::read_outline(io::upgraded_outline(std::move(*outline)), file.tensors), true};
  Checkpoint parts = io::grouped_by_slash(file.tensors);
  const bool is_checkpoint = !parts.empty() && !parts.contains("");
  return {std::move(parts), is_checkpoint};
}

}  // namespace

void io::write_checkpoint(const Checkpoint& checkpoint, const io::File& file, const SaveOptions& options) {
  check_suffix("save_checkpoint", file.path);
  const FileFormat format = io::format_to_save(file, options);
  if (format == FileFormat::pt)
    return io::save_graph(io::on_file("save_checkpoint", file, [&] { return io::graph_of(checkpoint); }), file,
                          options);
  if (options.metadata.contains(io::kOutlineName))
    fail<ValueError>("save_checkpoint: the key '{}' of the metadata is the checkpoint's own", io::kOutlineName);
  TensorDict tensors;
  SaveOptions with_outline = options;
  io::on_file("save_checkpoint", file, [&] {
    std::string outline = io::write_outline(checkpoint, tensors);
    if (format == FileFormat::npz) {
      tensors.set(io::kOutlineName, io::text_as_tensor(outline));
    } else {
      with_outline.metadata[io::kOutlineName] = std::move(outline);
    }
  });
  io::save_tensors(tensors, file, with_outline);
}

void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path, const SaveOptions& options) {
  io::write_checkpoint(checkpoint, path, options);
}

void save_checkpoint(const Checkpoint& checkpoint, std::ostream& stream, const SaveOptions& options) {
  io::write_checkpoint(checkpoint, {"save_checkpoint", stream}, options);
}

io::LoadedCheckpoint io::read_checkpoint(const File& file, const LoadOptions& options) {
  check_suffix("load_checkpoint", file.path);
  return on_file("load_checkpoint", file, [&] {
    Contents contents = read_file(file, options);
    // Part of such a file is not a checkpoint, and would be taken for a damaged one.
    if (options.names && !contents.state)
      fail<ValueError>("load_checkpoint: only a .pt file has parts to choose by `names`; use load_dict for tensors");
    return checkpoint_in(contents);
  });
}

Checkpoint load_checkpoint(const std::filesystem::path& path, const LoadOptions& options) {
  return io::read_checkpoint(path, options).checkpoint;
}

Checkpoint load_checkpoint(std::istream& stream, const LoadOptions& options) {
  return io::read_checkpoint({"load_checkpoint", stream}, options).checkpoint;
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
