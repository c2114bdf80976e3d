#pragma once

#include "primitives/common.hpp"

namespace plait {

/// The elements of the argument `what`, which are integers within [least, most].
inline std::vector<int64_t> read_lengths(const char* operation, const char* what, In lengths, int64_t least,
                                         int64_t most) {
  if (lengths.numel() > 0 && (lengths.is_floating_point() || lengths.dtype() == bool_))
    fail<TypeError>("{}: {} must be integers, not {}", operation, what, lengths.dtype());
  if (is_batched(lengths)) fail<ValueError>("{}: inside vmap, the examples must share {}", operation, what);
  std::vector<int64_t> values = lengths.to_vector<int64_t>();
  for (const int64_t value : values)
    if (value < least || value > most)
      fail<ValueError>("{}: {} must be within [{}, {}], not {}", operation, what, least, most, value);
  return values;
}

}  // namespace plait
