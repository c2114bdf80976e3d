#include <algorithm>

#include <plait/func/flat.hpp>

#include "autograd/function.hpp"
#include "autograd/grad_scope.hpp"
#include "autograd/stand_ins.hpp"
#include "primitives/common.hpp"

namespace plait::func {
namespace {

using autograd::MappedDims;

/// In the order of Randomness.
constexpr std::array<std::string_view, 3> kRandomnessNames = {"error", "same", "different"};

Randomness randomness_named(std::string_view name) {
  const auto* found = std::ranges::find(kRandomnessNames, name);
  if (found == kRandomnessNames.end())
    fail<ValueError>(R"(vmap: randomness must be "error", "same" or "different", not "{}")", name);
  return static_cast<Randomness>(found - kRandomnessNames.begin());
}

/// One of `dims` for each of `tensors`, counted from the front of a tensor that has `added` more dimensions.
MappedDims dims_for(const char* option, MappedDims dims, const std::vector<Tensor>& tensors, int64_t added) {
  if (dims.size() == 1) dims.resize(tensors.size(), dims[0]);
  if (dims.size() != tensors.size())
    fail<ValueError>("vmap: {} has {} entries for {} tensors", option, dims.size(), tensors.size());
  for (std::size_t i = 0; i < dims.size(); ++i) {
    std::optional<int64_t>& dim = dims[i];
    if (!tensors[i].defined()) dim.reset();
    if (!dim) continue;
    const int64_t rank = tensors[i].ndim() + added;
    if (*dim < -rank || *dim >= rank)
      fail<DimensionError>("vmap: {} has {} for tensor {}, whose shape is {}", option, *dim, i, tensors[i].shape());
    if (*dim < 0) *dim += rank;
  }
  return dims;
}

int64_t example_count(const std::vector<Tensor>& arguments, const MappedDims& dims) {
  std::optional<int64_t> count;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (!dims[i]) continue;
    const int64_t own = arguments[i].size(*dims[i]);
    if (count.value_or(own) != own)
      fail<ShapeError>("vmap: the dimensions that are mapped over have sizes {} and {}", *count, own);
    count = own;
  }
  if (!count) fail<ValueError>("vmap: needs at least one tensor to map over");
  return *count;
}

Tensor moved(In x, int64_t from, int64_t to) { return from == to ? x : x.movedim(from, to); }

/// One call of the function.
class MappedCall {
 public:
  MappedCall(int64_t size, Randomness randomness) : vmap_(size, randomness) {}

  Tensor enter(In x, std::optional<int64_t> dim) {
    if (!dim) return x;
    const Tensor rows = moved(x, *dim, 0);
    return stand_ins_.add(
        autograd::hide(rows, vmap_.level), rows, [this](In value) { return exposed(value); },
        [this](In old, In value) { return renewed(old, value); });
  }

  Tensor leave(In y, std::optional<int64_t> dim) {
    if (!y.defined()) return y;
    const bool varies = find_level(example_of(y).batch, vmap_.level) != nullptr;
    if (!dim && varies) fail<ValueError>("vmap: a result whose out_dims is none must not depend on the example");
    if (!dim) return y;
    if (varies) return moved(exposed_with_aliases(y), 0, *dim);
    Shape shape = y.shape();
    shape.insert_at(*dim, vmap_.size);
    return y.unsqueeze(*dim).expand(shape);
  }

 private:
  Tensor exposed(In y) const { return autograd::expose(y, vmap_.level, vmap_.size); }

  /// The argument `old`, now that a write has given the caller's tensor `value`. Derivatives that are taken inside the
  /// `vmap` cannot reach that, and as in PyTorch keep to `old`.
  Tensor renewed(In old, In value) const {
    const Level level = vmap_.level;
    const auto tangent = [level](bool is_outer) {
      return [=](In t) { return (detail::modes.tangents_below < level) == is_outer ? t : Tensor(); };
    };
    const auto gradient = [level](bool is_outer) {
      return [=](In g) { return autograd::SummedLevels::has(level) == is_outer ? g : Tensor(); };
    };
    Tensor y = old.detach();
    record("vmap", y, tangents(tangent(false), tangent(true)), wrt(old, gradient(false)),
           wrt(autograd::hide(value, level), gradient(true)));
    return y;
  }

  /// Results that are views of an argument or of each other stay so, for the sake of later writes.
  Tensor exposed_with_aliases(In y) {
    const Tensor& root = autograd::root_of(y);
    Tensor owner = stand_ins_.original_under(y);
    for (const auto& [inner, outer] : roots_)
      if (inner.is_same(root)) owner = outer;
    if (!owner.defined()) {
      owner = roots_.emplace_back(root, exposed(root)).second;
      if (root.is_same(y)) return owner;
    }
    return autograd::as_view_of(exposed(y), owner, impl_of(y).is_untracked_view);
  }

  VmapLevel vmap_;
  autograd::StandIns stand_ins_;
  /// Of the results so far, inside and outside.
  std::vector<std::pair<Tensor, Tensor>> roots_;
};

}  // namespace

std::vector<Tensor> flat::vmap(const FlatFunction& f, const std::vector<Tensor>& arguments,
                               const VmapOptions& options) {
  const Randomness randomness = randomness_named(options.randomness);
  const MappedDims in_dims = dims_for("in_dims", options.in_dims, arguments, 0);
  const int64_t count = example_count(arguments, in_dims);
  const int64_t chunk = options.chunk_size.value_or(INT64_MAX);
  if (chunk < 1) fail<ValueError>("vmap: chunk_size must be positive, not {}", chunk);

  MappedDims out_dims;
  const auto map_over = [&](std::vector<Tensor> tensors, int64_t size) {
    MappedCall call(size, randomness);
    for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i] = call.enter(tensors[i], in_dims[i]);
    tensors = f(tensors);
    out_dims = dims_for("out_dims", options.out_dims, tensors, 1);
    for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i] = call.leave(tensors[i], out_dims[i]);
    return tensors;
  };
  if (count <= chunk) return map_over(arguments, count);

  const Generator::State start = default_generator().get_state();
  std::vector<std::vector<Tensor>> pieces;
  for (int64_t first = 0; first < count; first += chunk) {
    if (randomness == Randomness::same) default_generator().set_state(start);
    const int64_t size = std::min(chunk, count - first);
    std::vector<Tensor> parts = arguments;
    for (std::size_t i = 0; i < parts.size(); ++i)
      if (in_dims[i]) parts[i] = parts[i].narrow(*in_dims[i], first, size);
    parts = map_over(std::move(parts), size);
    if (first == 0) pieces.resize(parts.size());
    if (parts.size() != pieces.size())
      fail<ValueError>("vmap: the function gave {} results for one chunk and {} for another", pieces.size(),
                       parts.size());
    // A pending result would keep its chunk's temporaries.
    for (In part : parts)
      if (part.defined()) eval(part);
    for (std::size_t i = 0; i < parts.size(); ++i) pieces[i].push_back(std::move(parts[i]));
  }
  std::vector<Tensor> results;
  for (std::size_t i = 0; i < pieces.size(); ++i)
    results.push_back(out_dims[i] ? cat(std::exchange(pieces[i], {}), *out_dims[i]) : pieces[i][0]);
  return results;
}

}  // namespace plait::func

namespace plait::detail {

std::optional<std::vector<Tensor>> call_vmap_rule(const char* name, const std::vector<Tensor>& arguments,
                                                  const VmapRule& rule) {
  BatchDim innermost{0, 0, 0};
  bool is_batched = false;
  for (In x : arguments) {
    if (!x.defined() || !example_of(x).batch) continue;
    if (const BatchDim& own = example_of(x).batch->dims.back(); !is_batched || own.level > innermost.level)
      innermost = own;
    is_batched = true;
  }
  if (!is_batched) return {};
  const auto [level, size, stride] = innermost;

  // A backward pass may come after the call of `vmap` has ended.
  autograd::VmapInfo info{size, func::kRandomnessNames[0]};
  for (const VmapLevel* call = VmapLevel::innermost(); call != nullptr; call = call->outer)
    if (call->level == level) info.randomness = func::kRandomnessNames[static_cast<std::size_t>(call->randomness)];

  autograd::FunctionCall& function = *autograd::FunctionCall::innermost;
  function.level = level;
  const WithModes recorded(function.modes);
  // The tangents that were made inside the `vmap` are left to `jvp`.
  for (In x : arguments)
    if (const auto* tangent = x.defined() ? autograd::first_visible(autograd::current(x).tangents) : nullptr)
      if (tangent->level > level) modes.tangents_below = level;

  autograd::MappedDims in_dims(arguments.size());
  std::vector<Tensor> exposed = arguments;
  for (std::size_t i = 0; i < exposed.size(); ++i) {
    if (!exposed[i].defined()) continue;
    exposed[i] = autograd::GradScope::seen_from_outside(exposed[i], level);
    if (find_level(example_of(exposed[i]).batch, level) == nullptr) continue;
    exposed[i] = autograd::expose(exposed[i], level, size);
    in_dims[i] = 0;
  }

  const VmapLevel::Outside outside(level);
  auto [outputs, out_dims] = rule(info, in_dims, exposed);
  out_dims = func::dims_for("the rule's out_dims", std::move(out_dims), outputs, 0);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Tensor rows = func::moved(outputs[i], out_dims[i].value_or(0), 0);
    if (out_dims[i] && rows.size(0) != size)
      fail<ShapeError>("{}: vmap gave {} examples in output {}, for a batch of {}", name, rows.size(0), i, size);
    // An argument stays itself, so that it can be marked dirty.
    const std::size_t same = std::ranges::find_if(exposed, [&](In x) { return x.is_same(rows); }) - exposed.begin();
    const Tensor example = out_dims[i] ? autograd::hide(rows, level) : rows;
    outputs[i] =
        same < exposed.size() && in_dims[same].has_value() == out_dims[i].has_value() ? arguments[same] : example;
    if (example.defined()) function.by_rule.emplace_back(outputs[i], example);
  }
  return std::move(outputs);
}

}  // namespace plait::detail
