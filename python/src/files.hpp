#pragma once

#include <filesystem>

#include "casters.hpp"

namespace plait::python {

std::filesystem::path read_path(const char* operation, nb::handle path);

}  // namespace plait::python
