#pragma once

#include <string>

namespace plait {

/// Calls `dlopen` on the `file` that lies beside the library or program that holds plait's code, or if there is none,
/// on the one that the loader's search finds. Returns the address of its `symbol`, or null with the cause in `dlerror`.
const void* open_plugin(const std::string& file, int flags, const char* symbol);

}  // namespace plait
