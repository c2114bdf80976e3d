#include <plait/checkpoint.hpp>
#include <plait/factories.hpp>

#include "core/excerpt.hpp"
#include "core/fail.hpp"

namespace plait {

void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path, const SaveOptions& options) {
  TensorDict flat;
  for (const auto& [part, tensors] : checkpoint) {
    if (part.empty() || part.find('/') != std::string::npos)
      fail<ValueError>("save_checkpoint: '{}' cannot name a dictionary, since it is empty or has a slash",
                       excerpt(part));
    for (const auto& [name, tensor] : tensors) flat.set(fmt::format("{}/{}", part, name), tensor);
  }
  save(flat, path, options);
}

Checkpoint load_checkpoint(const std::filesystem::path& path, const LoadOptions& options) {
  Checkpoint checkpoint;
  for (const auto& [name, tensor] : load_dict(path, options)) {
    if (const std::size_t slash = name.find('/'); slash != std::string::npos && slash > 0) {
      checkpoint[name.substr(0, slash)].set(name.substr(slash + 1), tensor);
    } else {
      checkpoint[""].set(name, tensor);
    }
  }
  return checkpoint;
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
