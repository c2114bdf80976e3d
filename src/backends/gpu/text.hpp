#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace plait::gpu {

struct Blank {
  std::string_view name;
  std::string text;
};

/// Replaces each `$name` in `pattern`. A name is letters only, so `$T_bits` is the blank `T` and then `_bits`.
std::string fill(std::string_view pattern, std::initializer_list<Blank> blanks);

}  // namespace plait::gpu
