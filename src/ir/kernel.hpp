#pragma once

// How a backend supplies a kernel. A descriptor is a plain struct that states some work: its parameters, an Operand for
// each input, their list `kInputs`, and a `kName` that no other has. No list of all descriptors exists, so a new one
// concerns only those who serve it.
//
// No input of a descriptor is empty unless it has `kTakesEmpty`, and no result shares memory with an input. Unless its
// descriptor says that it must be taken, a kernel has a twin that is composed of other operations, and runs wherever
// the backend declines.

#include <array>
#include <span>
#include <string_view>
#include <type_traits>

#include "ir/backend.hpp"

namespace plait {
class PackedForms;
}

namespace plait::ir {

/// An input of any strides and dtype, or if `layout` is null an optional one that was left out.
struct Operand {
  const Layout* layout = nullptr;
  DType dtype = float32;
  /// As in an Access. It is null until the kernel runs.
  void* memory = nullptr;
  /// Where a running kernel may keep these elements packed. Null if they may change unnoticed.
  PackedForms* packed = nullptr;

  explicit operator bool() const { return layout != nullptr; }
  const Shape& shape() const { return layout->shape; }
  std::size_t rank() const { return layout->rank(); }
  int64_t numel() const { return layout->numel(); }
  /// A negative `dim` counts from the end.
  int64_t size(int64_t dim) const { return shape()[dim < 0 ? dim + std::ssize(shape()) : dim]; }

  Access access() const { return {memory, dtype, layout->offset, layout->strides}; }
  Access access(const Shape& target) const {
    return {memory, dtype, layout->offset, layout->broadcast_strides(target)};
  }
  /// The first element, where memory is an address. Null if the input was left out.
  template <class T = void>
  T* data() const {
    if (layout == nullptr) return nullptr;
    const auto size = static_cast<int64_t>(element_size(dtype));
    return static_cast<T*>(static_cast<void*>(static_cast<char*>(memory) + layout->offset * size));
  }
};

/// A dense result that is yet to be allocated. Where its descriptor says so, the kernel first changes it.
struct Result {
  Shape shape;
  DType dtype;
  /// Empty for row-major order.
  Shape strides = {};
  /// Whether it is a weight that will be read whole, many times.
  bool is_lasting = false;
};

/// Elementwise work on the result of a kernel, which may do it a tile at a time while that is in cache.
struct Epilogue {
  /// Its shape has as many elements as the result. An output may lie exactly on that.
  Program& program;
  /// The input that is the result. If its memory is null, the result is not wanted, and the kernel finds room for it.
  std::uint8_t result;
};

struct Feeder;
/// Behind one kernel: enough for a depthwise convolution and the pointwise ones around it.
inline constexpr std::size_t kMostFeeders = 2;

/// What a running kernel has besides its descriptor.
class Launch {
 public:
  /// Allocates `results[i]`, and returns its memory. A result that nobody wants is never made.
  virtual void* allocate(std::size_t i) = 0;
  template <class T = void>
  T* make(std::size_t i = 0) {
    return static_cast<T*>(allocate(i));
  }

  std::span<Result> results;
  /// That of the Kernel.
  void* context = nullptr;
  /// Only for a Kernel that `takes_epilogue`, and even then it may be null.
  Epilogue* epilogue = nullptr;
  /// Unless it is null, the first input has no memory, and this computes it.
  const Feeder* feeder = nullptr;

 protected:
  ~Launch() = default;
};

/// The form in which a kernel needs an input. The caller copies one that has another.
struct Need {
  enum class Form : std::uint8_t { any, row_major, converted };

  Form form = Form::any;
  DType dtype = float32;
};
inline constexpr Need kAsItLies{}, kRowMajor{Need::Form::row_major};
constexpr Need row_major_as(DType dtype) { return {Need::Form::converted, dtype}; }

inline constexpr std::size_t kMostInputs = 8;
/// In the order of `kInputs`.
using Needs = std::array<Need, kMostInputs>;

/// Empty if the backend declines.
struct Kernel {
  /// Returns false, where the descriptor allows it, if the results are of no use.
  bool (*run)(const void* descriptor, Launch& launch) = nullptr;
  Needs needs = {};
  void* context = nullptr;
  /// Whether it can be run later, with an Epilogue. It then has one result, which it does not change.
  bool takes_epilogue = false;
  /// Bits of the backend's own. A kernel may be given as a Feeder to one whose `fed_by` has a bit of its `feeds_as`.
  std::uint8_t feeds_as = 0, fed_by = 0;

  explicit operator bool() const { return run != nullptr; }
};

/// The kernel that calls `F{}(descriptor, launch)`, which returns bool or nothing.
template <class Descriptor, class F>
Kernel make_kernel(const Descriptor& /*asked*/, const Needs& needs, F /*body*/) {
  const auto run = [](const void* descriptor, Launch& launch) {
    const auto& work = *static_cast<const Descriptor*>(descriptor);
    if constexpr (std::is_void_v<decltype(F{}(work, launch))>) {
      F{}(work, launch);
      return true;
    } else {
      return F{}(work, launch);
    }
  };
  return {run, needs};
}

/// A hash of the name, because a plugin does not share the addresses of the library's variables.
template <class Descriptor>
inline constexpr std::uint64_t kIdOf = [] {
  std::uint64_t hash = 0;
  for (const char letter : std::string_view(Descriptor::kName)) hash = (hash ^ letter) * 0x100000001b3;
  return hash;
}();

/// A descriptor of any type.
struct Request {
  template <class Descriptor>
  explicit Request(const Descriptor& work) : id(kIdOf<Descriptor>), name(Descriptor::kName), descriptor(&work) {}

  /// Null if it has another type.
  template <class Descriptor>
  const Descriptor* as() const {
    return id == kIdOf<Descriptor> ? static_cast<const Descriptor*>(descriptor) : nullptr;
  }

  /// The answer of whichever of `offers` takes this type of descriptor.
  template <class... Descriptors>
  Kernel put_to(Kernel (*... offers)(const Descriptors&)) const {
    Kernel kernel;
    static_cast<void>(((id == kIdOf<Descriptors> && (kernel = offers(*as<Descriptors>()), true)) || ...));
    return kernel;
  }

  std::uint64_t id;
  const char* name;
  const void* descriptor;
};

/// The work that gives a kernel its first input, which nothing else wants. So the two can run together, a piece at a
/// time. The one output of the epilogue lies on the result, and neither has memory.
struct Feeder {
  Request request;
  Epilogue epilogue;
  const Feeder* feeder;
};

}  // namespace plait::ir
