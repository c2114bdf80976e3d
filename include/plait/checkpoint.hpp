#pragma once

// Everything that training needs in order to resume, in one file:
//
//   save_checkpoint({{"model", model.state_dict()},
//                    {"optimizer", optimizer.state_dict()},
//                    {"random", {{"state", get_rng_state()}}}}, "run.safetensors");

#include <plait/files.hpp>
#include <plait/generator.hpp>

namespace plait {

/// Dictionaries by name. In a file, a tensor is named as in `model/hidden.weight`.
using Checkpoint = std::map<std::string, TensorDict>;

/// As `save`. Throws ValueError if a dictionary's name is empty or has a slash.
PLAIT_API void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path,
                               const SaveOptions& options = {});
/// As `load_dict`. A dictionary that was empty is absent, and tensors with no slash in their names are under "".
[[nodiscard]] PLAIT_API Checkpoint load_checkpoint(const std::filesystem::path& path, const LoadOptions& options = {});

/// The seed and the count of numbers drawn, as two uint64 on the CPU.
[[nodiscard]] PLAIT_API Tensor get_rng_state(const Generator& generator = default_generator());
/// Throws ValueError unless `state` is what `get_rng_state` gives, on any device.
PLAIT_API void set_rng_state(const Tensor& state, const Generator& generator = default_generator());

}  // namespace plait
