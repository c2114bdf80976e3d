#pragma once

#include <streambuf>

#include "casters.hpp"
#include "io/files.hpp"

namespace plait::python {

/// A path, or a Python file object in binary mode. The library may use it without the GIL.
class FileArgument final : std::streambuf {
 public:
  /// `method` is what a file object needs for the operation: "read" or "write".
  FileArgument(const char* operation, nb::handle path_or_object, const char* method);

  const io::File& file() const { return file_; }

 private:
  std::streamsize xsgetn(char* bytes, std::streamsize count) override;
  std::streamsize xsputn(const char* bytes, std::streamsize count) override;
  pos_type seekoff(off_type offset, std::ios::seekdir direction, std::ios::openmode which) override;
  int sync() override;

  template <class... Arguments>
  nb::object call(const char* method, Arguments&&... arguments) const;

  nb::handle object_;
  io::File file_;
};

}  // namespace plait::python
