#include <cmath>
#include <random>

#include <gtest/gtest.h>

#include <plait/plait.hpp>

namespace plait {
namespace {

/// A seeded program of views, writes and operations on tensors that alias each other.
class AliasingProgram {
 public:
  AliasingProgram(unsigned seed, const Tensor& x) : random_(seed) {
    const Tensor storage = x.new_zeros({2 * x.numel() + 1});
    const Tensor scattered(storage.storage(), x.shape(), {-2, 2 * x.size(0)}, 2 * x.size(0));
    pool_ = {x.clone(), x.cos(), zeros_like(x), scattered.copy_(x)};
    for (int step = 0; step < 30; ++step) {
      const Tensor chosen = any();
      const int64_t kind = below(8);
      if (kind < 4) write_to(chosen);
      if (kind >= 4) pool_.push_back(kind == 7 ? computed_from(chosen) : view_of(chosen));
    }
  }

  /// Depends on every element of every tensor, each with a weight of its own.
  Tensor result() const {
    Tensor total = pool_[0].new_zeros({});
    for (const Tensor& x : pool_) total = total + (x.sin() * places(x.shape()).to(float64).cos()).mean();
    return total;
  }

 private:
  static Tensor places(const Shape& shape) { return arange(empty(shape).numel()).view(shape); }
  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }
  Tensor any() { return pool_[below(std::ssize(pool_))]; }

  /// Where the shapes allow, a tensor that may share memory with `target`.
  Tensor source_for(const Tensor& target) {
    Tensor x = any();
    for (int tries = 0; tries < 3 && x.shape() != target.shape(); ++tries) x = any();
    if (x.shape() == target.shape() || x.ndim() == 0) return x;
    return x.flatten()[places(target.shape()) % x.numel()];
  }

  Tensor view_of(const Tensor& x) {
    if (x.ndim() == 0) return x.unsqueeze(0);
    const int64_t dim = below(x.ndim());
    const int64_t size = x.size(dim);
    switch (below(9)) {
      case 0: return x.transpose(0, -1);
      case 1: return x.select(dim, below(size));
      case 2: return x(slice({}, {}, -1));
      case 3: return x(ellipsis, slice(x.size(-1) / 3, {}, 2));
      case 4: return x.reshape({-1});
      case 5: return x.ndim() > 1 ? x.diagonal() : x.expand({2, size});
      case 6: return x.unfold(dim, std::min<int64_t>(size, 2), 1 + below(2));
      case 7: return x.chunk(2, dim).back();
      default: return x.narrow(dim, size / 4, size - size / 4);
    }
  }

  // The clones keep later writes away from saved values.
  Tensor computed_from(const Tensor& x) {
    const Tensor other = source_for(x);
    return below(2) == 0 ? x.clone() * other.clone() : x - other;
  }

  void write_to(const Tensor& x) {
    const Tensor source = source_for(x);
    const Tensor rows = x.ndim() == 0 ? tensor(true) : arange(x.size(0)).square() % x.size(0);
    const Tensor mask = places(x.shape()) % 3 == 0;
    try {
      switch (below(11)) {
        case 0: x += source; break;
        case 1: x.mul_(source.storage() == x.storage() ? source : source.clone()).tanh_(); break;
        case 2: x.copy_(source); break;
        case 3: x.fill_(0.25); break;
        case 4: x.sin_(); break;
        case 5: x[rows] = source; break;
        case 6: x[rows] -= source; break;
        case 7: x.index_put_({rows}, source, true).tanh_(); break;
        case 8: x[mask] = 0.5; break;
        case 9: x[mask] *= source.mean(); break;
        default: x.lerp_(source, 0.3);
      }
    } catch (const ValueError& error) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, "may share memory", error.what());
    }
  }

  std::mt19937 random_;
  std::vector<Tensor> pool_;
};

/// Compares the first two derivatives along a random direction with central differences.
void check_aliasing_program(unsigned seed, int64_t side) {
  SCOPED_TRACE(testing::Message() << "seed " << seed << ", side " << side);
  const RandomOptions options{.dtype = float64, .device = "cpu", .generator = Generator(seed)};
  const Tensor start = randn({side, side}, options);
  const Tensor direction = randn({side, side}, options);
  const auto slope = [&](const Tensor& y, const Tensor& x, bool create_graph) {
    return dot(autograd::grad({y}, {x}, {.create_graph = create_graph})[0], direction);
  };
  constexpr double kStep = 1e-6;
  double value_gap = 0;
  double slope_gap = 0;
  for (const double sign : {1, -1}) {
    const Tensor x = (start + direction * (sign * kStep)).requires_grad_();
    const Tensor y = AliasingProgram(seed, x).result();
    value_gap += sign * y.item<double>();
    slope_gap += sign * slope(y, x, false).item<double>();
  }
  const Tensor x = start.clone().requires_grad_();
  const Tensor first = slope(AliasingProgram(seed, x).result(), x, true);
  const auto expect_matches = [](const Tensor& derivative, double gap) {
    const double wanted = gap / (2 * kStep);
    EXPECT_NEAR(derivative.item<double>(), wanted, 1e-7 * (1 + std::abs(wanted)));
  };
  expect_matches(first, value_gap);
  expect_matches(slope(first, x, false), slope_gap);
}

TEST(Writes, InRandomProgramsHaveTheDerivativesOfFiniteDifferences) {
  const Device device = get_default_device();
  set_default_device("cpu");
  for (unsigned seed = 0; seed < 300; ++seed) check_aliasing_program(seed, 4);
  // Large enough to be deferred.
  for (unsigned seed = 300; seed < 320; ++seed) check_aliasing_program(seed, 131);
  set_default_device(device);
}

}  // namespace
}  // namespace plait
