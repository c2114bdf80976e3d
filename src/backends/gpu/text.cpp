#include "backends/gpu/text.hpp"

#include <algorithm>
#include <cassert>

namespace plait::gpu {

std::string fill(std::string_view pattern, std::initializer_list<Blank> blanks) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::string text;
  for (std::size_t sign = 0; (sign = pattern.find('$')) != std::string_view::npos;) {
    text += pattern.substr(0, sign);
    pattern.remove_prefix(sign + 1);
    const std::string_view name(pattern.begin(), std::find_if_not(pattern.begin(), pattern.end(), is_letter));
    const Blank* blank = std::find_if(blanks.begin(), blanks.end(), [&](const Blank& b) { return b.name == name; });
    assert(blank != blanks.end());
    text += blank->text;
    pattern.remove_prefix(name.size());
  }
  return text += pattern;
}

}  // namespace plait::gpu
