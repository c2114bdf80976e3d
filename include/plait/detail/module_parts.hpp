#pragma once

// What lets the library keep, follow and copy modules and functions whose types only the user's program knows. See
// "C++ modules" in docs/architecture.md.

#include <array>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::nn {
class Module;
}

namespace plait::detail {

struct ModuleState;
template <class M, class Base>
class Items;

/// One of the library's own classes, whose copies have nothing of their own that could be set.
template <class M>
concept Handle = std::same_as<typename M::Handle, M>;

/// Whether the caller keeps no variable whose plain members it could set in vain once a copy is registered.
template <class Given>
concept Registrable = !std::is_lvalue_reference_v<Given> || std::is_const_v<std::remove_reference_t<Given>> ||
                      Handle<std::remove_cvref_t<Given>>;

/// The whole of an object whose base is a Module.
struct Extent {
  const std::type_info* type;
  /// Of that base within it.
  std::size_t offset;
  std::size_t size;
  bool is_handle;
};

template <class M>
Extent extent_of(const M& module) {
  const nn::Module* base = std::addressof(module);
  return {&typeid(M), reinterpret_cast<std::uintptr_t>(base) - reinterpret_cast<std::uintptr_t>(std::addressof(module)),
          sizeof(M), Handle<M>};
}

/// What a clone points its references at lies at a multiple of this. Changing such an address then leaves its lowest
/// byte alone, and so cannot harm a bool that only looks like one because of the padding after it.
inline constexpr std::size_t kAnchorAlignment = 256;

/// The copy of a module that its parent keeps.
struct PLAIT_API Child {
  virtual ~Child() = default;
  [[nodiscard]] virtual Extent extent() const = 0;
  /// Another, of a copy of `*current`.
  [[nodiscard]] virtual std::unique_ptr<Child> copy() const = 0;

  nn::Module* kept = nullptr;
  /// The kept module, or the member that was initialised from it.
  std::atomic<nn::Module*> current = nullptr;
};

template <class M>
struct ChildOf final : Child {
  explicit ChildOf(const M& source) : module(source) { current = kept = std::addressof(module); }
  [[nodiscard]] Extent extent() const override { return extent_of(module); }
  [[nodiscard]] std::unique_ptr<Child> copy() const override {
    return std::make_unique<ChildOf>(static_cast<const M&>(*current.load()));
  }

  alignas(kAnchorAlignment) M module;
};

enum class HookKind : std::uint8_t { forward_pre, forward, backward_pre, backward };

/// The function of a hook or a Lambda. Its pointers into a module, such as a captured `this`, follow that module.
class PLAIT_API Closure {
 public:
  Closure() = default;
  Closure(const Closure&) = delete;
  Closure& operator=(const Closure&) = delete;
  virtual ~Closure();

  Tensor operator()(const Tensor& input, const Tensor& output) const;
  [[nodiscard]] virtual std::shared_ptr<Closure> copy() const = 0;

 protected:
  [[nodiscard]] virtual Tensor call(const Tensor& input, const Tensor& output) const = 0;
  /// `words` are those of the function that was moved to `function`, with zeros for padding unless it `may_be_padded`.
  void watch(void* function, std::span<const std::uintptr_t> words, bool may_be_padded);
  void watch_like(void* function, const Closure& source);

 private:
  friend class Captures;
  struct Word {
    std::size_t place;
    std::uintptr_t value;
    bool may_be_padding;
  };

  std::span<std::byte> bytes_;
  std::vector<Word> words_;
  bool is_stranded_ = false;
};

template <class F, int kArguments>
class ClosureOf final : public Closure {
 public:
  /// For the library's own functions, which refer to no module.
  explicit ClosureOf(F function) : function_(std::move(function)) {}
  ClosureOf(F&& function, std::span<const std::uintptr_t> words, bool may_be_padded) : function_(std::move(function)) {
    watch(std::addressof(function_), words, may_be_padded);
  }
  ClosureOf(const ClosureOf& source) : Closure(), function_(source.function_) {
    watch_like(std::addressof(function_), source);
  }

  [[nodiscard]] std::shared_ptr<Closure> copy() const override { return std::make_shared<ClosureOf>(*this); }

 private:
  [[nodiscard]] Tensor call(const Tensor& input, [[maybe_unused]] const Tensor& output) const override {
    if constexpr (kArguments == 1) {
      return function_(input);
    } else {
      return function_(input, output);
    }
  }

  mutable F function_;
};

/// Null if `function` is empty.
template <int kArguments, class F>
std::shared_ptr<Closure> closure_of(F function) {
  if constexpr (std::is_pointer_v<F> || requires { function.target_type(); }) {
    if (!function) return nullptr;
  }
  constexpr std::size_t kBytes = alignof(F) < alignof(void*) ? 0 : sizeof(F);
  std::array<std::uintptr_t, kBytes / sizeof(void*)> words{};
  bool may_be_padded = !std::has_unique_object_representations_v<F>;
  if constexpr (alignof(F) >= alignof(void*)) {
#if __has_builtin(__builtin_clear_padding) && !defined(__clang__)
    __builtin_clear_padding(&function);
    may_be_padded = false;
#endif
    std::memcpy(words.data(), static_cast<const void*>(std::addressof(function)), kBytes);
  }
  return std::make_shared<ClosureOf<F, kArguments>>(std::move(function), words, may_be_padded);
}

/// While one lives, a copy of a module that this thread makes gets tensors, children and hooks of its own.
class PLAIT_API Cloning {
 public:
  Cloning(const nn::Module& source, const Extent& extent);
  Cloning(const Cloning&) = delete;
  Cloning& operator=(const Cloning&) = delete;
  ~Cloning();

  /// Points whatever refers to the source, in `copy` and all that is under it, at its counterpart.
  void finish(nn::Module& copy);

  struct Work;

 private:
  std::unique_ptr<Work> work_;
};

}  // namespace plait::detail
