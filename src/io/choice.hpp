#pragma once

#include <set>
#include <string_view>

#include <plait/files.hpp>

#include "io/fault.hpp"

namespace plait::io {

/// Which of a file's names are to be loaded.
class Choice {
 public:
  explicit Choice(const LoadOptions& options) : takes_all_(!options.names) {
    if (options.names) names_.insert(options.names->begin(), options.names->end());
  }

  bool takes_all() const { return takes_all_; }
  bool takes(std::string_view name) const { return takes_all_ || names_.contains(name); }

  /// Throws Fault unless `found` contains each name that was asked for.
  template <class Dictionary>
  void check_all_in(const Dictionary& found) const {
    for (const std::string_view name : names_)
      if (!found.contains(name)) fail<Fault>("it holds nothing named '{}'", excerpt(name));
  }

 private:
  bool takes_all_;
  std::set<std::string_view> names_;
};

}  // namespace plait::io
