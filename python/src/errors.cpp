// Each of plait's errors is also the built-in ones that a PyTorch or NumPy user would catch.

#include <plait/distributed.hpp>
#include <plait/files.hpp>

#include "define.hpp"

namespace plait::python {
namespace {

template <class E, class... Bases>
nb::handle bind_error(nb::module_& module, const char* name, const char* doc, Bases... bases) {
  const nb::exception<E> type(module, name, nb::make_tuple(nb::handle(bases)...));
  type.attr("__doc__") = doc;
  return type.inc_ref();
}

struct FileErrorClasses {
  nb::handle any;
  nb::handle missing;
};

/// Unlike nanobind's own translation, this gives `errno`, and takes a message that quotes bytes which are not UTF-8.
void translate_file_error(const std::exception_ptr& thrown, void* payload) {
  try {
    std::rethrow_exception(thrown);
  } catch (const FileError& error) {
    const auto& classes = *static_cast<const FileErrorClasses*>(payload);
    const auto* system = dynamic_cast<const FileSystemError*>(&error);
    const bool is_missing = system != nullptr && system->code() == std::errc::no_such_file_or_directory;
    const nb::handle type = is_missing ? classes.missing : classes.any;
    const nb::object raised = type(nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace"));
    if (system != nullptr) raised.attr("errno") = system->code().value();
    PyErr_SetObject(type.ptr(), raised.ptr());
  }
}

void bind_file_errors(nb::module_& module, nb::handle base) {
  struct Missing : std::exception {};
  static FileErrorClasses classes;
  classes.any =
      bind_error<FileError>(module, "FileError", "A file that cannot be read or written.", base, PyExc_OSError);
  classes.missing = bind_error<Missing>(module, "MissingFileError", "A file or folder that does not exist.",
                                        classes.any, PyExc_FileNotFoundError);
  // OSError pickles `errno` only as one of its arguments, which would change the message.
  const auto reduce = [](nb::handle self) {
    const nb::object state = self.attr("__dict__").attr("copy")();
    state["errno"] = self.attr("errno");
    const nb::object usual = nb::handle(PyExc_OSError).attr("__reduce__")(self);
    return nb::make_tuple(usual[0], usual[1], state);
  };
  nb::cpp_function_def(reduce, nb::scope(classes.any), nb::name("__reduce__"), nb::is_method());
  nb::register_exception_translator(translate_file_error, &classes);
}

}  // namespace

void bind_errors(nb::module_& module) {
  PyObject* runtime = PyExc_RuntimeError;
  const nb::handle error =
      bind_error<Error>(module, "Error", "The base of every error that plait raises.", PyExc_Exception);
  bind_error<ShapeError>(module, "ShapeError", "Shapes that do not fit.", error, PyExc_ValueError, runtime);
  bind_error<DimensionError>(module, "DimensionError", "A wrong rank, or a dimension out of range.", error,
                             PyExc_IndexError, runtime);
  bind_error<IndexError>(module, "IndexError", "An index out of range.", error, PyExc_IndexError);
  bind_error<TypeError>(module, "TypeError", "A type or dtype that the operation does not take.", error,
                        PyExc_TypeError, runtime);
  bind_error<ValueError>(module, "ValueError", "Any other bad argument, or integer division by zero.", error,
                         PyExc_ValueError, runtime);
  bind_error<StorageError>(module, "StorageError", "Out of memory, or a view outside its storage.", error, runtime);
  bind_error<DeviceError>(module, "DeviceError", "A missing device, or operands on two devices.", error, runtime);
  bind_error<AutogradError>(module, "AutogradError", "A freed graph, or a saved value that was overwritten.", error,
                            runtime);
  bind_error<DistributedError>(module, "DistributedError", "Ranks that disagree, or that cannot be reached.", error,
                               runtime);
  bind_file_errors(module, error);
}

}  // namespace plait::python
