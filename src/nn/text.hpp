#pragma once

#include "core/fail.hpp"

namespace plait::nn {

/// Formats as an error's message does, shapes included.
template <class... Args>
std::string text(fmt::format_string<decltype(plait::detail::printable(std::declval<const Args&>()))...> pattern,
                 const Args&... args) {
  return fmt::format(pattern, plait::detail::printable(args)...);
}

}  // namespace plait::nn
