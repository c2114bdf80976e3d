// The cache of packed weights: never stale, bounded, and shared by threads.

#include <barrier>
#include <thread>

#include <gtest/gtest.h>

#include "fusion/support.hpp"
#include "runtime/memory.hpp"
#include "runtime/packed_weights.hpp"

namespace plait::test {
namespace {

class PackedWeights : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_pixel_kernels()) GTEST_SKIP();
    drop_packed_weights();
  }
  void TearDown() override { set_packed_weight_limit(limit_); }

  static Tensor filled(const Shape& shape, float value = 1) {
    Tensor x = full(shape, value);
    eval(x);
    return x;
  }

  /// The sum of each filter of `weight`, which is a matrix or has one tap, from a layer on ones.
  static Tensor sums_by_layer(const Tensor& weight) {
    const NoGrad guard;
    if (weight.ndim() == 2) return nn::functional::linear(filled({200, weight.size(1)}), weight)[7];
    const Tensor pixels = filled({1, 16, 16, weight.size(1)}).permute(0, 3, 1, 2);
    return nn::functional::conv2d(pixels, weight).flatten(2).select(2, 7)[0];
  }

  static int64_t packs_to_use(const Tensor& weight) {
    const int64_t before = weights_packed();
    EXPECT_TRUE(equal(sums_by_layer(weight), weight.detach().flatten(1).sum(1)));
    return weights_packed() - before;
  }

 private:
  Settings settings_{true};
  std::size_t limit_ = packed_weight_limit();
};

TEST_F(PackedWeights, AMatrixIsPackedWhenItIsUsedAgain) {
  const Tensor weight = filled({64, 96});
  EXPECT_EQ(packs_to_use(weight), 0);
  EXPECT_EQ(packs_to_use(weight), 1);
  EXPECT_EQ(packs_to_use(weight), 0);
  EXPECT_GE(packed_weight_bytes(), 64 * 96 * sizeof(float));
}

TEST_F(PackedWeights, AWeightThatMostlyMeetsSingleRowsIsNotPacked) {
  const Tensor weight = filled({64, 96});
  for (int prompt = 0; prompt < 3; ++prompt) {
    EXPECT_EQ(packs_to_use(weight), 0);
    for (int token = 0; token < 8; ++token) eval(nn::functional::linear(filled({1, 96}), weight));
  }
  EXPECT_EQ(packs_to_use(weight), 0);
  EXPECT_EQ(packs_to_use(weight), 1);
}

TEST_F(PackedWeights, NoWriteLeavesOneStale) {
  using Write = std::function<void(const Tensor&)>;
  const std::vector<Write> writes = {
      [](const Tensor& w) { w.add_(1); },
      [](const Tensor& w) { w.mul_(w + 1); },
      [](const Tensor& w) { w[5].fill_(3); },
      [](const Tensor& w) { w.flatten(1).t()[2].zero_(); },
      [](const Tensor& w) { w.detach().copy_(full_like(w, 4)); },
      [](const Tensor& w) { w.view(int32).zero_(); },
      [](const Tensor& w) {
        w.index_fill_(0, tensor({1, 9}), 5);
      },
      [](const Tensor& w) { w.index_add_(0, tensor({2}), ones_like(w.narrow(0, 0, 1))); },
      [](const Tensor& w) { w.cumsum_(1); },
      [](const Tensor& w) { w.random_(9); },
      [](const Tensor& w) {
        w.flatten(1).addmm_(ones({w.size(0), 4096}), ones({4096, w.size(1)}));
      },
      [](const Tensor& w) { w.shared_data<float>().get()[3] = 8; },
      [](const Tensor& w) { w.data<float>()[3] = 9; },
      [](const Tensor& w) {
        w.requires_grad_().set_grad(ones_like(w));
        optim::SGD({w}, {.lr = 2}).step();
      },
  };
  for (const Shape& shape : std::vector<Shape>{{64, 96}, {160, 128}, {48, 40, 1, 1}, {256, 160, 1, 1}}) {
    for (std::size_t i = 0; i < writes.size(); ++i) {
      SCOPED_TRACE(i);
      const Tensor weight = filled(shape);
      packs_to_use(weight);
      packs_to_use(weight);
      ASSERT_EQ(packs_to_use(weight), 0);
      writes[i](weight);
      EXPECT_EQ(packed_weight_bytes(), 0);
      for (int use = 0; use < 3; ++use) packs_to_use(weight);
      weight.set_data(full_like(weight, 6));
      for (int use = 0; use < 3; ++use) packs_to_use(weight);
    }
  }
}

TEST_F(PackedWeights, NoneIsKeptWhileOthersCanWrite) {
  std::vector<float> memory(std::size_t{48} * 40, 1);
  const Tensor borrowed = from_blob(memory.data(), {48, 40, 1, 1}), lent = filled({48, 40, 1, 1});
  std::shared_ptr<float> elements = lent.shared_data<float>();
  for (int use = 0; use < 3; ++use) {
    memory[use] = elements.get()[use] = 5;
    EXPECT_EQ(packs_to_use(borrowed) + packs_to_use(lent), 2);
  }
  elements.reset();
  EXPECT_EQ(packs_to_use(lent), 1);
  EXPECT_EQ(packs_to_use(lent), 0);
}

TEST_F(PackedWeights, ViewsOfOneStorageEachHaveTheirOwn) {
  const Tensor all = floor(rand({3, 96, 96}) * 9);
  for (int use = 0; use < 3; ++use)
    for (const Tensor& weight :
         std::vector<Tensor>{all[0], all[1], all[1].t(), all[2].narrow(0, 0, 64), all[2].narrow(1, 0, 64)})
      EXPECT_EQ(packs_to_use(weight), use == 1 ? 1 : 0);
}

TEST_F(PackedWeights, TheyGoWithTheirWeightAndWithEmptyCache) {
  Tensor weight = filled({48, 40, 1, 1});
  packs_to_use(weight);
  EXPECT_GT(packed_weight_bytes(), 0);
  empty_cache();
  EXPECT_EQ(packed_weight_bytes(), 0);
  EXPECT_EQ(packs_to_use(weight), 1);
  weight = Tensor();
  EXPECT_EQ(packed_weight_bytes(), 0);
}

TEST_F(PackedWeights, TrainingKeepsNone) {
  const nn::Sequential model(nn::Conv2d(16, 32, 3), nn::Flatten(), nn::Linear(32 * 14 * 14, 64), nn::Linear(64, 256));
  for (int step = 0; step < 3; ++step) model(ones({40, 16, 16, 16})).sum().backward();
  EXPECT_EQ(packed_weight_bytes(), 0);
}

TEST_F(PackedWeights, AFullCacheServesPartOfAModelAndYieldsToAnother) {
  constexpr std::size_t kLimit = 300 << 10;
  set_packed_weight_limit(kLimit);
  const auto model = [] {
    std::vector<Tensor> weights(6);
    for (Tensor& weight : weights) weight = filled({128, 128, 1, 1});
    return weights;
  };
  const std::vector<Tensor> first = model(), second = model();
  for (const std::vector<Tensor>* weights : {&first, &second, &first}) {
    int64_t packs = 0;
    for (int call = 0; call < 4; ++call) {
      packs = 0;
      for (const Tensor& weight : *weights) packs += packs_to_use(weight);
      EXPECT_LE(packed_weight_bytes(), kLimit);
    }
    EXPECT_EQ(packs, 2);
  }
}

nn::Sequential small_model() {
  nn::Sequential model(nn::Conv2d(3, 32, 3), nn::ReLU(), nn::Conv2d(32, 32, 3, {.groups = 32}), nn::Conv2d(32, 48, 3),
                       nn::BatchNorm2d(48), nn::SiLU(), nn::Conv2d(48, 256, 1), nn::AdaptiveAvgPool2d(1), nn::Flatten(),
                       nn::Linear(256, 64));
  model.eval();
  return model;
}

TEST_F(PackedWeights, ManyThreadsMayMakeThemAtOnce) {
  constexpr int kThreads = 4;
  const nn::Sequential model = small_model();
  const NoGrad guard;
  const Tensor x = randn({8, 3, 16, 16}), wanted = model(x);
  std::barrier round(kThreads, []() noexcept { drop_packed_weights(); });
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const NoGrad own;
      for (int call = 0; call < 30; ++call) {
        if (call % 3 == 0) round.arrive_and_wait();
        EXPECT_TRUE(equal(model(x), wanted));
      }
    });
  }
}

TEST_F(PackedWeights, ManyThreadsMayReadOnePendingResultInEitherOrder) {
  const NoGrad guard;
  const Tensor x = filled({1, 16, 24, 24}), weight = filled({16, 16, 1, 1});
  for (int round = 0; round < 40; ++round) {
    const Tensor y = relu(nn::functional::conv2d(x, weight)) + 1;
    std::vector<std::jthread> threads(4);
    for (std::size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, i] {
        const Tensor z = i == 0 ? y * 16 : i == 1 ? y.sum(1) : nn::functional::conv2d(y, weight);
        EXPECT_TRUE(holds(z, [](int64_t) { return 17 * 16; }));
      });
    }
  }
}

TEST_F(PackedWeights, VaryingSizesTakeNoMoreMemory) {
  const nn::Sequential model = small_model();
  const NoGrad guard;
  const auto serve = [&](int64_t first, int64_t calls) {
    for (int64_t i = first; i < first + calls; ++i) eval(model(ones({1 + i % 11, 3, 7 + i % 23, 7 + i % 17})));
    return std::pair(packed_weight_bytes(), memory_allocated());
  };
  const auto warm = serve(0, 60);
  EXPECT_EQ(serve(60, 120), warm);
}

}  // namespace
}  // namespace plait::test
