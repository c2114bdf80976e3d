// Fails each allocation of some work in turn. The work must throw or cope, leak nothing, and be right when repeated.
#include <gtest/gtest.h>

#include <functional>
#include <plait/functional.hpp>
#include <plait/optim.hpp>
#include <plait/plait.hpp>

#include "backends/gpu/scratch_folder.hpp"
#include "limits/shortage.hpp"
#include "runtime/blocks.hpp"

namespace plait::test {
namespace {

namespace F = nn::functional;
using Tensors = std::vector<Tensor>;
/// Takes fresh copies of the inputs, and may change them. Adds its results to `results`, which has room for them.
using Work = std::function<void(const Tensors& inputs, Tensors& results)>;

constexpr std::int64_t kLarge = 40'000;

Tensor noise(const Shape& shape, DType dtype = float32) {
  static const Generator generator(1);
  return randn(shape, {.generator = generator}).to(dtype);
}

Tensor weights(const Shape& shape) { return noise(shape).requires_grad_(); }

std::size_t digest(const Tensors& tensors) {
  std::string bytes;
  for (const Tensor& x : tensors) {
    const std::vector<double> values = x.detach().to_vector<double>();
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  }
  return std::hash<std::string>()(bytes);
}

/// Runs `attempt` during a shortage, and returns whether it threw.
bool fails(Scarce kind, std::int64_t granted, const std::function<void()>& attempt) {
  try {
    const Shortage shortage(kind, granted);
    attempt();
    return false;
  } catch (const StorageError&) {
    return true;
  } catch (const std::bad_alloc&) {
    EXPECT_NE(kind, Scarce::buffers) << "after " << granted << " requests";
    return true;
  }
}

/// Calls `trial(kind, granted)` for each kind, and for more and more requests until none is refused.
void for_each_shortage(const std::function<void(Scarce, std::int64_t)>& trial) {
  for (const Scarce kind : {Scarce::one_object, Scarce::buffers, Scarce::everything}) {
    for (std::int64_t granted = 0; granted == 0 || has_refused(); ++granted) {
      empty_cache();
      const std::int64_t before = memory_held();
      trial(kind, granted);
      empty_cache();
      // The first round also makes what lasts: tables, threads and generated code.
      if (kind == Scarce::one_object) continue;
      ASSERT_EQ(memory_held(), before) << "kind " << static_cast<int>(kind) << ", after " << granted << " requests";
    }
  }
}

void expect_survives(const Tensors& given, const Work& work) {
  eval(given);
  const auto digest_of_run = [&](const std::function<bool(const std::function<void()>&)>& must_repeat) {
    Tensors inputs, results;
    results.reserve(16);
    for (const Tensor& x : given) inputs.push_back(tensor(x, {.requires_grad = x.requires_grad()}));
    eval(inputs);
    const auto attempt = [&] {
      results.clear();
      work(inputs, results);
      eval(results);
    };
    if (must_repeat(attempt)) attempt();
    return digest(results) ^ digest(inputs) << 1;
  };
  std::size_t first = 0;
  int failures = 0;
  for_each_shortage([&](Scarce kind, std::int64_t granted) {
    const std::size_t found = digest_of_run([&](const std::function<void()>& attempt) {
      const bool has_failed = fails(kind, granted, attempt);
      failures += has_failed ? 1 : 0;
      return has_failed;
    });
    if (first == 0) first = found;
    EXPECT_EQ(found, first) << "kind " << static_cast<int>(kind) << ", after " << granted << " requests";
  });
  EXPECT_GT(failures, 0);
  EXPECT_EQ(first, digest_of_run([](const std::function<void()>&) { return true; }));
}

/// Of `f`, and of its gradient for each input.
void expect_survives_with_gradients(const Tensors& given, const std::function<Tensor(const Tensors&)>& f) {
  expect_survives(given, [&](const Tensors& inputs, Tensors& results) {
    for (const Tensor& x : inputs) x.zero_grad();
    results.push_back(f(inputs));
    results[0].square().sum().backward();
    for (const Tensor& x : inputs) results.push_back(x.grad());
  });
}

class FailedAllocation : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    stop_keeping_blocks();  // so that each is asked for
    set_num_threads(3);
  }
};

TEST_F(FailedAllocation, InAChain) {
  expect_survives({noise({kLarge}), noise({kLarge})}, [](const Tensors& x, Tensors& results) {
    results.push_back(((x[0] * 3 - x[1]) * x[1] + 7).relu() / (x[0].abs() + 2));
  });
}

TEST_F(FailedAllocation, WhileALoopIsCompiled) {
  const Tensor x = arange(kLarge).to(float32);
  eval(x + 1);
  eval(x);
  int recipe = 0;
  for (const Scarce kind : {Scarce::one_object, Scarce::buffers}) {
    for (std::int64_t granted = 0; granted == 0 || has_refused(); ++granted) {
      // Each chain is a new one, since a loop is compiled only once.
      ++recipe;
      Tensor y = x;
      float last = kLarge - 1;
      for (int bit = 0; bit < 8; ++bit) {
        const bool adds = (recipe >> bit & 1) != 0;
        y = adds ? y + 3 : y * 2;
        last = adds ? last + 3 : last * 2;
      }
      empty_cache();
      const std::int64_t before = memory_held();
      fails(kind, granted, [&] { eval(y); });
      EXPECT_EQ(y[-1].item<float>(), last);
      // A loop that is kept takes a page or two, of the 256 KiB that it is assembled in.
      EXPECT_LT(memory_held() - before, 128 << 10);
    }
  }
}

TEST_F(FailedAllocation, LeavesAPendingTensorFitToTryAgain) {
  const Tensor x = arange(kLarge * 8);
  eval(x);
  for_each_shortage([&](Scarce kind, std::int64_t granted) {
    const Tensor shared = x * 2;
    const Tensors pending{shared + 1, shared * shared - shared};
    fails(kind, granted, [&] { eval(pending); });
    EXPECT_EQ(pending[0][-1].item<std::int64_t>(), 16 * kLarge - 1);
    EXPECT_EQ(pending[1][5].item<std::int64_t>(), 90);
  });
}

TEST_F(FailedAllocation, OverManyDimensions) {
  expect_survives({noise({4, 3, 3, 3, 3, 3, 3, 4})}, [](const Tensors& x, Tensors& results) {
    const Tensor y = x[0].T() * x[0] + x[0].flip({1, 3, 5});
    results.push_back(y.sum({0, 2, 4, 6}));
    results.push_back(y.argmax(3));
    results.push_back(y.gather(2, (x[0] > 0).to(int64).T()));
  });
}

TEST_F(FailedAllocation, LeavesTheTargetOfAWriteAsItWas) {
  const Tensor places = arange(200).flip(0) / 2;
  const Tensor rows = places.to(int64);
  eval(rows);
  using Write = std::function<void(const Tensors&)>;
  const auto expect_unchanged = [](DType dtype, const Write& write) {
    expect_survives({noise({200, 200}, dtype), noise({200, 200})}, [&](const Tensors& x, Tensors& results) {
      results.push_back(x[0] + 1);  // pending until the write, so nothing is left to fail after it
      write(x);
    });
  };
  const Write writes[] = {
      [](const Tensors& x) { x[0].add_(x[1] * 2); },
      [](const Tensors& x) { x[0].mul_(x[0].t()); },
      [](const Tensors& x) { x[0](slice(1)) = x[0](slice({}, -1)); },
      [](const Tensors& x) { x[0][x[1] > 0] += 1; },
      [](const Tensors& x) { x[0].addmm_(x[0], x[1]); },
      [&](const Tensors& x) { x[0].index_add_(0, rows, x[0]); },
  };
  for (const auto& write : writes) {
    SCOPED_TRACE(testing::Message() << "write " << &write - writes);
    expect_unchanged(float32, write);
  }
  expect_unchanged(float16, [&](const Tensors& x) { x[0].index_add_(1, rows, x[0]); });
}

TEST_F(FailedAllocation, NeverLeavesAWriteWithoutItsHistory) {
  const std::function<void(const Tensor&)> writes[] = {
      [](const Tensor& y) { y.mul_(3); }, [](const Tensor& y) { y[0].mul_(3); },
      [](const Tensor& y) { y[0] = y[0] * 3; },
      [](const Tensor& y) { y.index_add_(0, tensor({0}), y.narrow(0, 0, 1) * 2); },
      [](const Tensor& y) { y[0].neg_().relu_(); }};
  for (const auto& write : writes) {
    for_each_shortage([&](Scarce kind, std::int64_t granted) {
      const Tensor x = ones({2, kLarge / 4}, {.requires_grad = true});
      const Tensor y = x * 1;
      y.retain_grad();
      fails(kind, granted, [&] { write(y); });
      // Each step is linear here, so the value at ones is the sum of its gradient.
      const Tensor corner = y[0][0];
      corner.backward();
      ASSERT_EQ(x.grad().sum().item<float>(), corner.item<float>()) << &write - writes << ", after " << granted;
    });
  }
}

TEST_F(FailedAllocation, InReductionsAndScans) {
  expect_survives({noise({400, 300})}, [](const Tensors& x, Tensors& results) {
    results.push_back((x[0] * 2).sum());
    results.push_back(x[0].var(0));
    results.push_back(x[0].t().argmax(0));
    results.push_back(x[0].cumsum(0));
  });
}

TEST_F(FailedAllocation, InSortsAndSearches) {
  expect_survives({noise({kLarge})}, [](const Tensors& x, Tensors& results) {
    results.push_back(x[0].sort().values);
    results.push_back(x[0].view({4, -1}).topk(3).indices);
    results.push_back(searchsorted(results[0], x[0]));
    results.push_back(x[0][x[0] > 0]);
    results.push_back(histc(x[0]));
  });
}

TEST_F(FailedAllocation, InProducts) {
  expect_survives({noise({150, 130}), noise({3, 130, 140}), noise({130, 130}, bfloat16)},
                  [](const Tensors& x, Tensors& results) {
                    results.push_back(matmul(x[0], x[1]));
                    results.push_back(matmul(x[2], x[2].t()));
                    results.push_back(cdist(x[0], x[0]));
                  });
}

TEST_F(FailedAllocation, InConvolutions) {
  expect_survives_with_gradients(
      {weights({2, 16, 20, 20}), weights({16, 16, 3, 3}), weights({8, 16, 2, 2})}, [](const Tensors& x) {
        return F::max_pool2d(F::conv2d(F::conv2d(x[0], x[1], {.padding = 1}), x[2], {.stride = 2}), 2);
      });
}

TEST_F(FailedAllocation, InAttentionAndNorms) {
  expect_survives_with_gradients({weights({2, 2, 72, 32}), weights({32})}, [](const Tensors& x) {
    const Tensor y = F::layer_norm(x[0], {32}, {.weight = x[1]});
    return F::scaled_dot_product_attention(y, y, x[0], {.is_causal = true}).softmax(-1);
  });
}

TEST_F(FailedAllocation, InABackwardPassThroughViewsAndWrites) {
  expect_survives_with_gradients({weights({6, 5}), weights({4, 5}), weights({4})}, [](const Tensors& x) {
    const Tensor y = F::linear(x[0], x[1], x[2]);
    y(all, 1) *= x[2][0];
    y[0].relu_();
    return F::cross_entropy(y, arange(6) % 4);
  });
}

TEST_F(FailedAllocation, WhileAWideGraphIsFreed) {
  for_each_shortage([](Scarce kind, std::int64_t granted) {
    const Tensor leaf = ones({2}, {.requires_grad = true});
    Tensors parts;
    for (int i = 0; i < 200; ++i) parts.push_back((leaf * i).exp());
    Tensor recorded = stack(std::exchange(parts, {}));
    const Tensor large = arange(kLarge).to(float32);
    Tensor pending = large;
    for (int i = 0; i < 30; ++i) pending = -large + pending;
    EXPECT_FALSE(fails(kind, granted, [&] { recorded = pending = Tensor(); }));
  });
}

template <class Optimizer, class Options>
void expect_whole_steps(const Options& options) {
  const Tensor start = noise({kLarge}), slope = noise({kLarge});
  eval({start, slope});
  const auto digest_after = [&](const std::function<void(const std::function<void()>&)>& take) {
    const Tensor parameter = tensor(start, {.requires_grad = true});
    Optimizer optimizer({parameter}, options);
    for (int step = 0; step < 2; ++step) {
      parameter.set_grad(slope * (step + 1));
      take([&] { optimizer.step(); });
    }
    Tensors state{parameter};
    for (const auto& [name, tensor] : optimizer.state_dict()) state.push_back(tensor);
    return digest(state);
  };
  const std::size_t expected = digest_after([](const std::function<void()>& step) { step(); });
  // The first step asks for the most.
  for_each_shortage([&](Scarce kind, std::int64_t granted) {
    for (const int victim : {1, 0}) {
      int taken = 0;
      EXPECT_EQ(expected, digest_after([&](const std::function<void()>& step) {
                  if (taken++ != victim || fails(kind, granted, step)) step();
                }));
    }
  });
}

TEST_F(FailedAllocation, LeavesAParameterAndItsStateAsTheyWere) {
  expect_whole_steps<optim::Adam>(optim::AdamOptions{.amsgrad = true});
  expect_whole_steps<optim::SGD>(optim::SGDOptions{.lr = 0.1, .momentum = 0.9, .dampening = 0.5});
}

TEST_F(FailedAllocation, WhileThreadsAreStarted) {
  const Tensor x = arange(kLarge * 8);
  eval(x);
  const auto total_on = [&](int threads) {
    set_num_threads(threads);
    return (x * x).sum().item<std::int64_t>();
  };
  const std::int64_t n = x.numel();
  for (std::int64_t granted = 0; granted == 0 || has_refused(); ++granted) {
    std::int64_t total = 0;
    total_on(2);
    if (fails(Scarce::one_object, granted, [&] { total = total_on(4); })) total = total_on(4);
    EXPECT_EQ(total, (n - 1) * n * (2 * n - 1) / 6);
  }
}

TEST_F(FailedAllocation, LeavesFilesWhole) {
  const TensorDict old{{"x", noise({3})}};
  const TensorDict fresh{{"a view, which is staged", noise({kLarge, 2}).t()[0]}};
  for (const std::string name : {"a.npy", "a.npz", "a.safetensors"}) {
    const gpu::test::ScratchFolder folder;
    const std::filesystem::path path = folder.path() / name;
    const auto only = [](const TensorDict& tensors) { return tensors.begin()->second; };
    const auto store = [&](const TensorDict& all) { name == "a.npy" ? save(only(all), path) : save(all, path); };
    const auto fetch = [&] { return name == "a.npy" ? load(path) : only(load_dict(path)); };
    store(old);
    for_each_shortage([&](Scarce kind, std::int64_t granted) {
      const bool has_failed = fails(kind, granted, [&] { store(fresh); });
      EXPECT_TRUE(equal(fetch(), only(has_failed ? old : fresh))) << name << ", after " << granted << " requests";
      EXPECT_EQ(folder.files().size(), 1);
      if (!has_failed) store(old);
    });
    store(fresh);
    expect_survives({}, [&](const Tensors&, Tensors& results) { results.push_back(fetch()); });
  }
}

}  // namespace
}  // namespace plait::test
