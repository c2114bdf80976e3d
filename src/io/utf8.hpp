#pragma once

#include <string>

namespace plait::io {

/// As strict as Python. libzip's own check lets surrogates and overlong forms through.
bool is_utf8(const std::string& text);
/// Throws ValueError for text that is to be saved and is not UTF-8.
void check_utf8(const std::string& text);

}  // namespace plait::io
