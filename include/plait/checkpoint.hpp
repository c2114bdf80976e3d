#pragma once

// Everything that training needs in order to resume, in one file; docs/training.md has an example.

#include <plait/files.hpp>
#include <plait/generator.hpp>

namespace plait {

/// Dictionaries by name. In a file, a tensor is named as in `model/hidden.weight`.
using Checkpoint = std::map<std::string, TensorDict>;

/// Writes the dictionaries to one file, as `save` does. Throws ValueError if a dictionary's name is empty or has a
/// slash.
PLAIT_API void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path,
                               const SaveOptions& options = {});
/// Reads them back. A dictionary that was empty is absent, and tensors with no slash in their names are under "".
[[nodiscard]] PLAIT_API Checkpoint load_checkpoint(const std::filesystem::path& path, const LoadOptions& options = {});

/// The seed and the count of numbers drawn, as two uint64 on the CPU.
[[nodiscard]] PLAIT_API Tensor get_rng_state(const Generator& generator = default_generator());
/// Takes the generator back to `state`. Throws ValueError unless `state` is what `get_rng_state` gives, on any device.
PLAIT_API void set_rng_state(const Tensor& state, const Generator& generator = default_generator());

}  // namespace plait
