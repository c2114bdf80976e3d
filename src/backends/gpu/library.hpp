#pragma once

#include <string>

namespace plait::gpu {

/// Source for the functions that `kernel` calls and that neither it nor the dialect defines. Those that move packs
/// move `lanes` elements.
std::string library_for(const std::string& kernel, int lanes);

}  // namespace plait::gpu
