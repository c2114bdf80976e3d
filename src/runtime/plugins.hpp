#pragma once

#include <string>

namespace plait {

/// Calls `dlopen` on the `file` that lies beside the library or program that holds plait's code, or if there is none,
/// on the one that the loader's search finds.
void* open_plugin(const std::string& file, int flags);

}  // namespace plait
