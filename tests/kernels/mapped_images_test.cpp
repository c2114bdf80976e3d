// Under vmap, all the examples of an operation on images go to its kernel in one call.

#include <map>

#include <gtest/gtest.h>

#include <plait/func.hpp>
#include <plait/plait.hpp>

#include "ir/descriptors/convolution.hpp"
#include "kernels/wrapped_backend.hpp"

namespace plait::test {
namespace {

namespace F = nn::functional;
using Tensors = std::vector<Tensor>;

constexpr int64_t kExamples = 5;

Tensors network(const Tensors& given) {
  Tensor x = F::conv2d(given[0], given[1], {.bias = given[2], .stride = 2});
  x = F::adaptive_avg_pool2d(F::avg_pool2d(F::max_pool2d(x, 2), 2), {3, 3});
  return {F::interpolate(x, {.size = {4, 5}, .mode = "bilinear"}).square().sum()};
}

/// A kernel that counts its runs.
struct Runs {
  ir::Kernel kernel;
  int count = 0;

  static bool run(const void* descriptor, ir::Launch& launch) {
    auto& self = *static_cast<Runs*>(launch.context);
    ++self.count;
    return self.kernel.run(descriptor, launch);
  }
};

TEST(MappedImages, EachKernelRunsOnceWhicheverOperandsAreMapped) {
  const std::map<std::string, int> expected{{"convolution", 1},
                                            {"transposed_convolution", 1},
                                            {"correlation", 1},
                                            {"window_maxima", 1},
                                            {"window_maxima_gradient", 1},
                                            {"window_sums", 2},
                                            {"box_sums", 2},
                                            {"resize", 2}};
  for (int mapped = 1; mapped < 8; ++mapped) {
    Tensors operands;
    func::VmapOptions options{.in_dims = {}};
    for (Shape shape : {Shape{2, 3, 33, 33}, Shape{4, 3, 3, 3}, Shape{4}}) {
      const bool is_mapped = (mapped >> operands.size() & 1) != 0;
      if (is_mapped) shape.insert_at(0, kExamples);
      options.in_dims.push_back(is_mapped ? std::optional<int64_t>(0) : std::nullopt);
      operands.push_back(randn(shape));
    }
    std::map<std::string, Runs> runs;
    const WrappedBackend backend(Device(), [&](const ir::Request& request, Backend& inner) {
      const ir::Kernel kernel = inner.kernel_for(request);
      if (!kernel) return kernel;
      runs[request.name].kernel = kernel;
      return ir::Kernel{Runs::run, kernel.needs, &runs[request.name]};
    });
    const auto gradients = [](const Tensors& given) { return func::Pullback(network, given)({ones({})}); };
    EXPECT_EQ(func::flat::vmap(gradients, operands, options)[1].shape(), (Shape{kExamples, 4, 3, 3, 3}));
    runs["convolution"].count += runs["pixel_convolution"].count;
    for (const auto& [name, count] : expected) EXPECT_EQ(runs[name].count, count) << name << ", mapped " << mapped;
  }
}

TEST(MappedImages, ASharedWeightGetsOneGradientFromOutside) {
  const Tensor weight = randn({4, 3, 3, 3}).requires_grad_();
  const auto convolve = [&](const Tensors& given) { return Tensors{F::conv2d(given[0], weight)}; };
  const Tensor y = func::flat::vmap(convolve, {randn({kExamples, 2, 3, 6, 6})})[0];
  std::vector<int64_t> images;
  const WrappedBackend backend(Device(), [&](const ir::Request& request, Backend& inner) {
    if (const auto* correlation = request.as<ir::Correlation>()) images.push_back(correlation->x.size(0));
    return inner.kernel_for(request);
  });
  y.square().sum().backward();
  EXPECT_EQ(images, std::vector{2 * kExamples});
}

}  // namespace
}  // namespace plait::test
