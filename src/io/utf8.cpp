#include "io/utf8.hpp"

#include <nlohmann/json.hpp>

#include "io/fault.hpp"

namespace plait::io {

bool is_utf8(const std::string& text) {
  try {
    nlohmann::json(text).dump();
    return true;
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

void check_utf8(const std::string& text) {
  if (!is_utf8(text)) fail<ValueError>("save: '{}' is not UTF-8", excerpt(text));
}

}  // namespace plait::io
