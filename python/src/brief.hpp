#pragma once

#include <string>

#include <nanobind/nanobind.h>

namespace plait::python {

/// `repr(object)` for a message, cut short: that of a few lists which share each other could be endless.
inline std::string brief(nanobind::handle object) {
  return nanobind::str(nanobind::module_::import_("reprlib").attr("repr")(object)).c_str();
}

}  // namespace plait::python
