// vmap asks no more of a backend for many examples than for a few. tests/python/test_transforms_table.py checks values.

#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "kernels/wrapped_backend.hpp"

namespace plait::test {
namespace {

namespace F = nn::functional;
using In = const Tensor&;

// Too large for the small path, which would let a loop over the examples go past the backend unseen.
constexpr int64_t kSide = 192;

struct Mapped {
  const char* name;
  Tensor (*f)(In x, In y);
};

Tensor images(In x) { return x.view({2, 4, -1, 32}); }

const Mapped kMapped[] = {
    {"elementwise", [](In x, In y) { return (x * y).tanh().sum(0); }},
    {"write", [](In x, In y) { return (x + y).t().narrow(0, 1, kSide - 1).add_(y[0]); }},
    {"cat",
     [](In x, In y) {
       return cat({x, y}, 1);
     }},
    {"matmul", [](In x, In y) { return matmul(x, y); }},
    {"gather", [](In x, In y) { return (x * y).gather(1, y.argmax(1, true).expand(x.shape())); }},
    {"scatter", [](In x, In y) { return x.scatter_add(1, (y > 0).to(int64), y); }},
    {"sort", [](In x, In y) { return (x + y).sort(0).values; }},
    {"cumsum", [](In x, In y) { return (x + y).cumsum(1); }},
    {"softmax", [](In x, In y) { return softmax(x + y, 1); }},
    {"layer_norm",
     [](In x, In y) {
       return F::layer_norm(x, {kSide}, {y[0], y[1]});
     }},
    {"cross_entropy", [](In x, In y) { return F::cross_entropy(x + y, y.argmax(1)); }},
    {"attention", [](In x, In y) { return F::scaled_dot_product_attention(x, y, y); }},
    {"conv2d",
     [](In x, In y) {
       return F::conv2d(images(x), y[0].view({4, 4, 3, 4}));
     }},
    {"max_pool2d", [](In x, In y) { return F::max_pool2d(images(x + y), 2); }},
};

/// For the values, the tangents and the gradients of each example.
int backend_calls(const Mapped& row, int64_t examples, bool shares_y) {
  const Tensor x = randn({examples, kSide, kSide}), y = shares_y ? randn({kSide, kSide}) : randn_like(x);
  eval({x, y});
  const func::FlatFunction f = [&](const std::vector<Tensor>& args) { return std::vector{row.f(args[0], args[1])}; };
  const auto with_derivatives = [&](const std::vector<Tensor>& args) {
    const func::Pullback pullback(f, args);
    std::vector<Tensor> results = pullback(pullback.outputs());
    results.push_back(func::flat::jvp(f, args, args).tangents[0]);
    return results;
  };
  const WrappedBackend backend(Device(), [](const ir::Request& asked, Backend& cpu) { return cpu.kernel_for(asked); });
  eval(func::flat::vmap(with_derivatives, {x, y}, {.in_dims = {0, shares_y ? std::nullopt : std::optional(0)}}));
  return backend.calls();
}

TEST(Batching, BackendCallsDoNotGrowWithTheExamples) {
  for (const Mapped& row : kMapped) {
    for (const bool shares_y : {false, true}) {
      SCOPED_TRACE(testing::Message() << row.name << (shares_y ? ", with y shared" : ""));
      const int few = backend_calls(row, 2, shares_y);
      EXPECT_GT(few, 0);
      EXPECT_LE(backend_calls(row, 5, shares_y), few);
    }
  }
}

}  // namespace
}  // namespace plait::test
