#pragma once

// How an operation is bound. tools/generate writes this for most, in declared/; the other files hold those that
// Python calls differently from C++.
//
//   operations.both("flip", "A copy reversed along `dims`.",
//                   +[](In x, const Dims& dims) { return flip(x, dims); }, "input"_a, "dims"_a);
//
// Defining a name again adds an overload. nanobind matches the arguments; around that go the habits of PyTorch:
// `axis` and `keepdims`, `out`, and sizes as several numbers (a parameter of type `Several`). A function that neither
// takes nor returns a Python object gives up the GIL for long work.

#include "casters.hpp"
#include "gil.hpp"

namespace plait::python {

using namespace nb::literals;

using In = const Tensor&;
template <class T>
using Maybe = const std::optional<T>&;

template <class T>
inline constexpr bool is_python_object = std::is_base_of_v<nb::handle, std::remove_cvref_t<T>>;

/// In a `catch` block outside nanobind's functions: sets Python's error, and returns null.
PyObject* raise_current_exception();

/// The operations of one module, and of Tensor.
class Operations {
 public:
  Operations(nb::module_ module, nb::handle tensor_class, bool takes_out);

  /// A function of the module.
  template <class... Rest>
  void function(const char* name, const Rest&... rest) {
    define(Place::function, name, rest...);
  }
  /// A method of Tensor, whose first argument is `self`.
  template <class... Rest>
  void method(const char* name, const Rest&... rest) {
    define(Place::method, name, rest...);
  }
  /// A function and a method. All the overloads of a name must be defined in the same one of these three ways.
  template <class... Rest>
  void both(const char* name, const Rest&... rest) {
    define(Place::both, name, rest...);
  }
  /// `both`, and the same for `name` with an underscore, which has the same parameters.
  template <class Result, class... Parameters, class... Annotations>
  void with_in_place(const char* name, const char* doc, Result (*compute)(Parameters...), In (*update)(Parameters...),
                     const Annotations&... annotations) {
    both(name, doc, compute, annotations...);
    both((std::string(name) + '_').c_str(), (std::string("`") + name + "`, in place.").c_str(), update, annotations...);
  }

  [[nodiscard]] nb::module_& module() { return module_; }
  /// The new module `plait._core.<name>`, whose contents a file of the package offers under `public_name`.
  [[nodiscard]] Operations submodule(const char* name, const char* public_name);

 private:
  enum class Place : std::uint8_t { function, method, both };

  template <class Result, class... Parameters, class... Annotations>
  void define(Place place, const char* name, const char* doc, Result (*f)(Parameters...),
              const Annotations&... annotations) {
    const nb::scope scope(overloads_[static_cast<int>(place)]);
    if constexpr (is_python_object<Result> || (is_python_object<Parameters> || ...)) {
      nb::cpp_function_def(f, scope, nb::name(name), doc, annotations...);
    } else {
      nb::cpp_function_def(f, scope, nb::name(name), doc, nb::call_guard<MayReleaseGil>(), annotations...);
    }
    constexpr std::size_t several = nb::detail::index_1_v<std::is_same_v<Parameters, const Several&>...>;
    publish(
        place, name, {name_of(annotations)...}, several < sizeof...(Parameters) ? int{several} : -1,
        std::is_same_v<Result, Tensor> || std::is_base_of_v<ValuesAndIndices, Result> ||
            requires { std::declval<Result>().index(); });
  }

  template <class Annotation>
  static const char* name_of(const Annotation& annotation) {
    if constexpr (nb::detail::arg_traits<Annotation>::is_arg) return annotation.name_;
    return nullptr;
  }

  void publish(Place place, const char* name, std::initializer_list<const char*> keywords, int several_from,
               bool returns_tensors);

  nb::module_ module_;
  nb::handle tensor_class_;
  bool takes_out_;
  /// For each Place, a module that holds nanobind's own functions.
  nb::object overloads_[3];
};

// The keywords of every factory, in the order of the parameters that take them.
#define PLAIT_FACTORY_PARAMETERS Maybe<DType> dtype, Maybe<Device> device, bool requires_grad
#define PLAIT_FACTORY_KEYWORDS "dtype"_a = nb::none(), "device"_a = nb::none(), "requires_grad"_a = false

}  // namespace plait::python
