// Bytes pass through small `bytes` objects. A view of a tensor's own memory could be kept by the file object, and used
// after the tensor has gone.

#include "file_objects.hpp"

#include <algorithm>
#include <cstdio>
#include <ios>

#include "gil.hpp"

namespace plait::python {
namespace {

constexpr std::streamsize kBytesAtOnce = 256 << 10;

bool is_path(nb::handle path) {
  return nb::isinstance<nb::str>(path) || nb::isinstance<nb::bytes>(path) || nb::hasattr(path, "__fspath__");
}

std::filesystem::path path_in(nb::handle path) {
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), &bytes) == 0) throw nb::python_error();
  return nb::steal<nb::bytes>(bytes).c_str();
}

}  // namespace

FileArgument::FileArgument(const char* operation, nb::handle path_or_object, const char* method)
    : object_(path_or_object), file_(static_cast<std::streambuf*>(this)) {
  if (is_path(object_)) {
    file_ = path_in(object_);
  } else if (!nb::hasattr(object_, method)) {
    fail<TypeError>("{}: needs a path, or a file object that can {}, not {}", operation, method,
                    nb::inst_name(object_).c_str());
  } else if (const nb::object name = nb::getattr(object_, "name", nb::none()); is_path(name)) {
    file_.path = path_in(name);  // for messages, and so that what is written suits the suffix
  }
}

template <class... Arguments>
nb::object FileArgument::call(const char* method, Arguments&&... arguments) const {
  return call_python(nb::getattr(object_, method), nb::make_tuple(std::forward<Arguments>(arguments)...));
}

std::streamsize FileArgument::xsgetn(char* bytes, std::streamsize count) {
  const HoldGil gil;
  std::streamsize done = 0;
  while (done < count) {
    const std::streamsize wanted = std::min(count - done, kBytesAtOnce);
    const nb::object given = call("read", wanted);
    if (nb::isinstance<nb::str>(given)) fail<TypeError>("load: the file must be opened in binary mode");
    const auto piece = checked_result<nb::bytes>(PyBytes_FromObject(given.ptr()));
    if (piece.size() == 0 || piece.size() > static_cast<std::size_t>(wanted)) break;
    std::copy_n(piece.c_str(), piece.size(), bytes + done);
    done += static_cast<std::streamsize>(piece.size());
  }
  return done;
}

std::streamsize FileArgument::xsputn(const char* bytes, std::streamsize count) {
  const HoldGil gil;
  std::streamsize done = 0;
  while (done < count) {
    const std::streamsize offered = std::min(count - done, kBytesAtOnce);
    const nb::object result = call("write", nb::bytes(bytes + done, offered));
    // A raw file may take only part, or say with None that it would have to wait. Many others return nothing.
    std::streamsize taken = 0;
    if (!nb::try_cast(result, taken) && !nb::isinstance(object_, nb::module_::import_("io").attr("RawIOBase")))
      taken = offered;
    if (taken <= 0) break;
    done += std::min(taken, offered);
  }
  return done;
}

FileArgument::pos_type FileArgument::seekoff(off_type offset, std::ios::seekdir direction, std::ios::openmode) {
  const HoldGil gil;
  const bool denies = nb::hasattr(object_, "seekable") && !nb::bool_(call("seekable"));
  if (denies || !nb::hasattr(object_, "seek") || !nb::hasattr(object_, "tell")) return -1;
  call("seek", offset, direction == std::ios::beg ? SEEK_SET : direction == std::ios::cur ? SEEK_CUR : SEEK_END);
  return nb::cast<off_type>(call("tell"));
}

int FileArgument::sync() {
  const HoldGil gil;
  if (nb::hasattr(object_, "flush")) call("flush");
  return 0;
}

}  // namespace plait::python
