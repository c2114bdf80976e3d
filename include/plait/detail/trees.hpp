#pragma once

// The arguments and results of a transformed function are trees: tensors in tuples, pairs, vectors and dictionaries.

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include <plait/func/flat.hpp>
#include <plait/tensor_dict.hpp>

namespace plait::func {
template <class Output, class Aux>
struct WithAux;
}

namespace plait::detail {

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <class... Parameters, template <class...> class Template>
inline constexpr bool kIs<Template<Parameters...>, Template> = true;

template <class T>
inline constexpr bool kIsArray = false;
template <class T, std::size_t N>
inline constexpr bool kIsArray<std::array<T, N>> = true;

/// `tree`, with `f(tensor, name)` for each of its tensors in turn. The name is its key, if it has one. Any other leaf
/// is copied, and shown to `f.other` if there is that.
template <class T, class F>
auto map_tree(const T& tree, F& f, [[maybe_unused]] std::string_view name = {}) {
  using Leaf = std::invoke_result_t<F&, const Tensor&, std::string_view>;
  // Braces keep the calls in order.
  if constexpr (std::is_base_of_v<Tensor, T>) {
    return f(tree, name);
  } else if constexpr (kIs<T, std::tuple>) {
    return std::apply(
        [&](const auto&... parts) { return std::tuple<decltype(map_tree(parts, f))...>{map_tree(parts, f)...}; }, tree);
  } else if constexpr (std::is_same_v<T, ValuesAndIndices> && std::is_same_v<Leaf, Tensor>) {
    return T{f(tree.values, name), f(tree.indices, name)};
  } else if constexpr (std::is_same_v<T, ValuesAndIndices> || kIs<T, std::pair>) {
    const auto& [first, second] = tree;
    return std::pair{map_tree(first, f), map_tree(second, f)};
  } else if constexpr (kIs<T, func::WithAux>) {
    using Mapped = func::WithAux<decltype(map_tree(tree.output, f)), decltype(map_tree(tree.aux, f))>;
    return Mapped{map_tree(tree.output, f), map_tree(tree.aux, f)};
  } else if constexpr (kIs<T, std::vector>) {
    std::vector<decltype(map_tree(std::declval<const typename T::value_type&>(), f))> mapped;
    mapped.reserve(tree.size());
    for (const typename T::value_type& part : tree) mapped.push_back(map_tree(part, f));
    return mapped;
  } else if constexpr (kIsArray<T>) {
    using Mapped = std::array<decltype(map_tree(tree[0], f)), std::tuple_size_v<T>>;
    return std::apply([&](const auto&... parts) { return Mapped{map_tree(parts, f)...}; }, tree);
  } else if constexpr (kIs<T, std::optional>) {
    using Mapped = std::optional<decltype(map_tree(*tree, f))>;
    return tree ? Mapped(map_tree(*tree, f, name)) : Mapped();
  } else if constexpr (std::is_same_v<T, TensorDict> && std::is_same_v<Leaf, Tensor>) {
    T mapped;
    for (const auto& [key, tensor] : tree) mapped.set(key, f(tensor, key));
    return mapped;
  } else if constexpr (std::is_same_v<T, TensorDict> ||
                       requires { requires kIs<T, std::map> && std::is_same_v<typename T::key_type, std::string>; }) {
    std::map<std::string, decltype(map_tree(tree.begin()->second, f))> mapped;
    for (const auto& [key, part] : tree) mapped.emplace(key, map_tree(part, f, key));
    return mapped;
  } else {
    if constexpr (requires { f.other(tree); }) f.other(tree);
    return tree;
  }
}

/// Finds the leaves that are no tensors.
struct OtherLeaves {
  template <class T>
  explicit OtherLeaves(const T& tree) {
    map_tree(tree, *this);
  }
  bool operator()(const Tensor&, std::string_view) const { return true; }
  template <class T>
  void other(const T&) {
    any = &typeid(T);
    if (!std::is_arithmetic_v<T> && !std::is_enum_v<T> && !std::is_empty_v<T> &&
        !std::is_convertible_v<const T&, std::string_view>)
      opaque = any;
  }

  /// The type of one, and of one in which a tensor may be hidden. Null if there is none.
  const std::type_info *any = nullptr, *opaque = nullptr;
};

/// Throws TypeError unless `leaf` is null. Copying it would pass it off as its own derivative, or as a batch.
PLAIT_API void refuse_leaf(const char* operation, const char* place, const std::type_info* leaf);

template <class T>
std::vector<Tensor> tensors_of(const T& tree) {
  std::vector<Tensor> tensors;
  auto note = [&](const Tensor& x, std::string_view) { return tensors.emplace_back(x); };
  map_tree(tree, note);
  return tensors;
}

/// `model`, with the next of `leaves` for each of its tensors.
template <class T, class Leaf>
auto shaped_like(const T& model, const std::vector<Leaf>& leaves) {
  auto take = [next = leaves.begin()](const Tensor&, std::string_view) mutable { return *next++; };
  return map_tree(model, take);
}

/// `T` as a value, with Tensor for each class that is derived from that.
template <class T>
using Plain = decltype(shaped_like(std::declval<const T&>(), std::vector<Tensor>()));

PLAIT_API void check_same_names(const char* operation, const std::vector<std::string_view>& given,
                                const std::vector<std::string_view>& wanted);

/// `tensors_of(tree)`, which must have the names of those of `model`, in that order.
template <class T, class Model>
std::vector<Tensor> tensors_for(const char* operation, const T& tree, const Model& model) {
  const auto names_of = [](const auto& named) {
    std::vector<std::string_view> names;
    auto note = [&](const Tensor&, std::string_view name) { return names.emplace_back(name); };
    map_tree(named, note);
    return names;
  };
  check_same_names(operation, names_of(tree), names_of(model));
  return tensors_of(tree);
}

/// `options`, with the `in_dims` of each argument repeated for each of its tensors. No opaque leaf may be mapped over.
PLAIT_API func::VmapOptions with_dim_per_tensor(func::VmapOptions options,
                                                const std::vector<std::size_t>& tensor_counts,
                                                const std::vector<const std::type_info*>& opaque_leaves);

/// One call of `f`, which takes a tree, as a FlatFunction.
template <class F, class Arguments>
class FlatCall {
 public:
  using Result = Plain<std::invoke_result_t<const F&, const Plain<Arguments>&>>;
  static constexpr bool kHasAux = kIs<Result, func::WithAux>;

  FlatCall(const F& f, const Arguments& arguments) : f_(f), arguments_(shaped_like(arguments, tensors_of(arguments))) {}

  const Plain<Arguments>& arguments() const { return arguments_; }
  func::FlatAux aux() { return &aux_; }

  // Once one of the functions below has been called:

  const Result& result() const { return *result_; }  // NOLINT(bugprone-unchecked-optional-access)
  const auto& output() const {
    if constexpr (kHasAux) {
      return result().output;
    } else {
      return result();
    }
  }
  template <class T>
  auto with_aux(T output) const {
    if constexpr (kHasAux) {
      return func::WithAux<T, decltype(result().aux)>{std::move(output), shaped_like(result().aux, aux_)};
    } else {
      return output;
    }
  }

  /// For `vmap`, with every tensor of the result.
  func::FlatFunction whole_function() {
    return [this](const std::vector<Tensor>& tensors) {
      run(tensors);
      refuse_leaf("vmap", "the result", OtherLeaves(result()).opaque);
      return tensors_of(result());
    };
  }
  /// For a derivative, without the `aux` of a WithAux.
  func::FlatFunction function(const char* operation) {
    refuse_leaf(operation, "an argument to differentiate by", OtherLeaves(arguments_).any);
    return [this, operation](const std::vector<Tensor>& tensors) {
      run(tensors);
      refuse_leaf(operation, "the output to differentiate", OtherLeaves(output()).any);
      if constexpr (kHasAux) aux_ = tensors_of(result().aux);
      return tensors_of(output());
    };
  }

 private:
  void run(const std::vector<Tensor>& tensors) {
    const auto returned = f_(shaped_like(arguments_, tensors));
    result_.emplace(shaped_like(returned, tensors_of(returned)));
  }

  const F& f_;
  Plain<Arguments> arguments_;
  std::optional<Result> result_;
  std::vector<Tensor> aux_;
};

/// Some of a function's arguments, by their places. One alone is a tree of its own, and several make a tuple.
template <std::size_t... kPlaces>
struct Chosen {
  template <class... Arguments>
  static auto among(const Arguments&... arguments) {
    static_assert(((kPlaces < sizeof...(Arguments)) && ...), "plait: there is no such argument to differentiate by");
    static_assert((kCount<kPlaces> + ...) == sizeof...(kPlaces), "plait: an argument is chosen twice");
    if constexpr (sizeof...(kPlaces) == 1) {
      return std::get<kPlaces...>(std::tie(arguments...));
    } else {
      return std::make_tuple(std::get<kPlaces>(std::tie(arguments...))...);
    }
  }

  /// `f`, as a function of these alone. It refers to `f` and to the `arguments`.
  template <class F, class... Arguments>
  static auto function(const F& f, const Arguments&... arguments) {
    return [&f, all = std::tie(arguments...)](const auto& chosen) {
      return call(f, chosen, all, std::index_sequence_for<Arguments...>());
    };
  }

 private:
  template <std::size_t kPlace>
  static constexpr std::size_t kCount = (std::size_t{kPlace == kPlaces} + ...);

  template <class F, class Tree, class All, std::size_t... kAll>
  static auto call(const F& f, const Tree& chosen, const All& all, std::index_sequence<kAll...>) {
    return f(argument<kAll>(chosen, all)...);
  }

  template <std::size_t kPlace, class Tree, class All>
  static const auto& argument(const Tree& chosen, const All& all) {
    if constexpr (kCount<kPlace> == 0) {
      return std::get<kPlace>(all);
    } else if constexpr (sizeof...(kPlaces) == 1) {
      return chosen;
    } else {
      constexpr std::size_t kIndex = [] {
        std::size_t index = 0;
        static_cast<void>(((kPlaces == kPlace || (++index, false)) || ...));
        return index;
      }();
      return std::get<kIndex>(chosen);
    }
  }
};

/// A function that calls `blocks_of`, which is `flat::jacrev` or `flat::jacfwd`, and gives its blocks their trees.
template <class Chosen, class F, class BlocksOf, class Options>
auto jacobian_function(const char* operation, F f, BlocksOf blocks_of, Options options) {
  return [operation, f = std::move(f), blocks_of, options = std::move(options)](const auto&... arguments) {
    const auto of_chosen = Chosen::function(f, arguments...);
    FlatCall call(of_chosen, Chosen::among(arguments...));
    std::vector<std::remove_cvref_t<decltype(call.arguments())>> rows;
    for (const std::vector<Tensor>& row :
         blocks_of(call.function(operation), tensors_of(call.arguments()), options, call.aux()))
      rows.push_back(shaped_like(call.arguments(), row));
    return call.with_aux(shaped_like(call.output(), rows));
  };
}

}  // namespace plait::detail
