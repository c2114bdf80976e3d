#pragma once

// PyTorch's keywords `layout`, `pin_memory` and `memory_format`. The operations that take them never see them.

#include "casters.hpp"

namespace plait::python {

struct MemoryFormatObject {
  MemoryFormat format;
};

/// Empty for None.
inline std::optional<MemoryFormat> format_of(const MemoryFormatObject* given) {
  return given != nullptr ? std::optional(given->format) : std::nullopt;
}

/// Those of the three that the operation `name` takes. A factory is one with a `dtype` and a `device`.
std::vector<std::string_view> format_keywords(std::string_view name, bool is_factory);

/// Checks the value of one of them. Returns the memory format, if it asks for one.
std::optional<MemoryFormat> read_format_keyword(const std::string& name, std::string_view keyword, nb::handle value);

/// The `result` that the operation `name` gave for `input`, which may be null, in `format`.
nb::object in_memory_format(const std::string& name, nb::object result, nb::handle input, MemoryFormat format);

}  // namespace plait::python
