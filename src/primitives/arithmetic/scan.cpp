// Running sums and products, and the gradients of products.

#include "primitives/arithmetic/scan.hpp"

#include <plait/ops/elementwise.hpp>
#include <plait/ops/reduction.hpp>

#include "autograd/views.hpp"
#include "core/limits.hpp"
#include "fusion/observation.hpp"
#include "fusion/pass.hpp"
#include "fusion/pinned.hpp"
#include "ir/descriptors/scan.hpp"
#include "primitives/kernels/call.hpp"
#include "primitives/support/devices.hpp"
#include "primitives/support/slabs.hpp"

namespace plait {
namespace {

/// `x` moved `distance` places along its last dimension (backwards if negative), with `fill` in the places left empty.
Tensor shifted(In x, int64_t distance, Scalar fill) {
  Shape gap = x.shape();
  gap.back() = std::min(std::abs(distance), x.size(-1));
  const Tensor rest = x.narrow(-1, distance < 0 ? gap.back() : 0, x.size(-1) - gap.back());
  return distance < 0 ? cat({rest, x.new_full(gap, fill)}, -1) : cat({x.new_full(gap, fill), rest}, -1);
}

/// For each element, the product of those before it in the last dimension.
Tensor product_before(In x) { return shifted(x, 1, 1).cumprod(-1); }

/// `a * b`, where an infinity stands for a product that overflowed, and so gives 0 with a 0.
Tensor times_overflowed(In a, In b) { return where(isinf(a) & (b == 0), 0, a) * where(isinf(b) & (a == 0), 0, b); }

// The gradient at i is the product before i, times s[i] = g[i] + x[i + 1] * s[i + 1]. That recurrence is solved by
// doubling the span at each round, without dividing, so that zeros are no special case.
Tensor cumprod_gradient_by_doubling(In g, In x) {
  Tensor sums = g;
  Tensor factors = shifted(x, -1, 0);
  for (int64_t span = 1; span < x.size(-1); span *= 2) {
    sums = sums + times_overflowed(factors, shifted(sums, -span, 0));
    factors = times_overflowed(factors, shifted(factors, -span, 0));
  }
  return times_overflowed(product_before(x), sums);
}

Tensor composed_cumprod_gradient(In g, In x, std::size_t dim) {
  // Dividing each factor out of the products is much faster, and right if none of them is zero or out of range.
  const Tensor products = x.cumprod(dim);
  Tensor divided = (g * products).flip(dim).cumsum(dim).flip(dim) / x;
  if (holds_everywhere((abs(products.detach()) >= finfo(x.dtype()).tiny) & isfinite(divided))) return divided;
  // The product of a span can overflow though no running product does.
  const auto rows = [&](In t) { return t.to(widest_float(x.device())).transpose(dim, -1); };
  return cumprod_gradient_by_doubling(rows(g), rows(x)).transpose(dim, -1);
}

/// So many slabs keep the temporaries of a composed gradient to about the size of its result.
constexpr int64_t kProductSlabs = 32;

/// Of the running products along `dim`, or else of the whole ones along the last dimension.
struct ProductGradient {
  bool is_running;
  std::size_t dim;

  std::optional<Tensor> kernel(In g, In x) const {
    const bool is_last = static_cast<int64_t>(dim) + 1 == x.ndim();
    const Tensor gradient = is_last ? g : g.movedim(dim, -1), rows = is_last ? x : x.movedim(dim, -1);
    auto found = wrap_found(kernels::ask(ir::ProductGradient{is_running}, {&array_of(rows), &array_of(gradient)})
                                .result({rows.shape(), rows.dtype()}));
    if (found && !is_last) return found->movedim(-1, dim);
    return found;
  }

  Tensor twin(In g, In x) const {
    if (is_running) return composed_cumprod_gradient(widened(g), widened(x), dim).to(x.dtype());
    // The product of the others, found without dividing, so that zeros are no special case.
    const auto composed = [](In g, In rows) {
      return (g * (product_before(widened(rows)) * product_before(widened(rows.flip(-1))).flip(-1))).to(rows.dtype());
    };
    return by_slabs(slabs_of(x, dim_bit(dim), kProductSlabs), composed, g, x);
  }

  Tensor batched(const Batcher& batch, In g, In x) const {
    return compute(ProductGradient{is_running, dim + 1}, batch.leading(g), batch.leading(x));
  }
};

Tensor cumprod_gradient(In g, In x, std::size_t dim) {
  if (x.ndim() == 0) return g;
  const auto for_lines = [dim](In g, In x) { return plait::apply(ProductGradient{true, dim}, g, x); };
  return by_slabs(slabs_of(x, dim_bit(dim), kProductSlabs), for_lines, g, x);
}

/// The gradient of the whole product of each row, as that product over each factor. It takes passes that any number of
/// threads share, but holds only where float64 has room for the product and no factor is 0.
std::optional<Tensor> divided_out_of_products(In g, In rows) {
  if (rows.numel() < kSmallElements || rows.dtype() != float32 || !is_free_to_read(rows.device()) ||
      is_recorded(g, rows))
    return {};
  const Tensor products = rows.to(float64).prod(-1, true);
  // Nothing that float32 holds can bring a product back from this far down.
  constexpr double kVanishingExponent = -500;
  const Tensor is_normal = abs(products) >= finfo(float64).tiny;
  if (!holds_everywhere(is_normal) &&
      !holds_everywhere(is_normal | (log2(abs(rows)).sum(-1, true) < kVanishingExponent)))
    return {};
  Tensor gradient = (products * g / rows).to(float32);
  eval(gradient);
  if (!holds_everywhere(isfinite(gradient))) return {};
  return gradient;
}

struct RunningTotals {
  Reduce kind;
  std::size_t dim;

  /// Both are filled and contiguous, and `result` starts its storage.
  void submit(const Array& x, const Array& result) const {
    if (fusion::awaits_observation()) [[unlikely]] {
      const auto filled = [&] { return submit(x, result), result; };
      return void(fusion::observed(kind == Reduce::sum ? "cumsum" : "cumprod", {&x}, filled));
    }
    const int64_t length = x.rank() == 0 ? 1 : x.shape()[dim];
    const int64_t inner = x.rank() == 0 ? 1 : dense_strides(x.shape())[dim];
    fusion::submit(x.device(), x.numel(), &Backend::scan,
                   Scan{kind, x.numel() / (length * inner), length, inner, x.start(), result.buffer->memory()});
  }

  Tensor run(In terms) const {
    const Array& x = array_of(terms);
    Array result = empty_array(x.shape(), x.dtype(), x.device());
    if (x.numel() == 0) return wrap(std::move(result));
    // What has to be stored or put in order first goes into the result, and is scanned there.
    const bool is_ready = x.layout.is_contiguous() && !x.buffer->is_pending();
    if (!is_ready) fusion::write(result, x);
    submit(is_ready ? x : result, result);
    return wrap(std::move(result));
  }

  Tensor batched(const Batcher& batch, In x) const {
    return x.ndim() == 0 ? batch.leading(x).clone() : compute(RunningTotals{kind, dim + 1}, batch.leading(x));
  }

  void derive(In y, In x) const {
    const auto of_products = [d = dim](In g, In x) { return cumprod_gradient(g, x, d); };
    if (kind == Reduce::prod) return record("cumprod", y, wrt(x, of_products, x));
    record("cumsum", y, tangents([&](In t) { return t.cumsum(dim); }),
           wrt(x, [d = dim](In g) { return g.flip(d).cumsum(d).flip(d); }));
  }
};

}  // namespace

Tensor scan(Reduce kind, In x, std::size_t dim) {
  if (x.dtype() == bool_) return scan(kind, x.to(int64), dim).to(bool_);
  return plait::apply(RunningTotals{kind, dim}, x);
}

In scan_in_place(Reduce kind, In x, Dim dim) {
  const char* name = kind == Reduce::sum ? "cumsum_" : "cumprod_";
  const std::size_t d = wrap_dim(name, dim, x.ndim());
  const bool recorded = autograd::check_write(name, x, false);
  // The gradient may need the values that are about to be overwritten.
  if (recorded || is_batched(x) || !array_of(x).is_whole() || x.numel() == 0 || x.dtype() == bool_)
    return x.copy_(scan(kind, recorded ? x.clone() : x, d));
  const Array& array = array_of(x);
  fusion::begin_write(*array.buffer);
  RunningTotals{kind, d}.submit(array, array);
  array.buffer->count_write();
  return x;
}

Tensor row_product_gradient(In g, In rows) {
  if (auto divided = divided_out_of_products(g, rows)) return std::move(*divided);
  return plait::apply(ProductGradient{false, rows.shape().size() - 1}, g, rows);
}

}  // namespace plait
