// The ten rules of "Deferral is invisible" in docs/architecture.md.

#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <future>
#include <numeric>
#include <thread>

#include <gtest/gtest.h>

#include "fusion/allocations.hpp"
#include "fusion/graph.hpp"
#include "fusion/support.hpp"
#include "runtime/blocks.hpp"
#include "runtime/memory.hpp"
#include "runtime/sanitizer.hpp"

namespace plait::test {
namespace {

class Deferral : public testing::Test {
  Settings settings_{true};
};

template <class F>
int64_t allocations_of(const F& work) {
  // On a thread of its own, which takes each block from the system.
  const auto measure = [&] {
    stop_keeping_blocks();
    work();  // set-up that happens once does not count
    const int64_t before = allocations();
    work();
    return allocations() - before;
  };
  return std::async(std::launch::async, measure).get();
}

/// While this lives, the address space can grow by only so many bytes.
class AddressLimit {
 public:
  explicit AddressLimit(rlim_t spare) {
    getrlimit(RLIMIT_AS, &before_);
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit tight{pages * getpagesize() + spare, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  }
  AddressLimit(const AddressLimit&) = delete;
  AddressLimit& operator=(const AddressLimit&) = delete;
  ~AddressLimit() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

fusion::Cost pending_cost(const Tensor& x) {
  const std::lock_guard lock(fusion::graph().mutex);
  return is_pending(x) ? fusion::exact_cost(fusion::nodes_under(*array_of(x).buffer)) : fusion::Cost();
}

bool same_bits(const Tensor& a, const Tensor& b) {
  const auto x = a.to_vector<double>();
  const auto y = b.to_vector<double>();
  return a.dtype() == b.dtype() && x.size() == y.size() && std::memcmp(x.data(), y.data(), x.size() * sizeof x[0]) == 0;
}

TEST_F(Deferral, Rule1ErrorsComeFromTheCallThatCausesThem) {
  const Tensor x = wholes() * 2;
  const Tensor divisor = arange(kLarge) - (kLarge - 1);
  ASSERT_TRUE(is_pending(x) && is_pending(divisor));
  EXPECT_THROW((void)(x + ones({kLarge + 1})), ShapeError);
  EXPECT_THROW((void)(x & x), TypeError);
  EXPECT_THROW((void)floor_divide(arange(kLarge), divisor), ValueError);
  EXPECT_THROW((void)(arange(kLarge) % 0), ValueError);
  EXPECT_THROW((void)x.index_select(0, arange(kLarge) + 1), IndexError);
  EXPECT_THROW((void)zeros({3, 0}).index_select(0, tensor({5})), IndexError);
  EXPECT_THROW(zeros({3, 0})[tensor({5})] = 1, IndexError);
  EXPECT_THROW(x[arange(kLarge) + 1] = 0, IndexError);
  EXPECT_TRUE(holds(x, [](int64_t i) { return whole(i) * 2; }));
}

TEST_F(Deferral, Rule1RunningOutOfMemoryLeavesTheTensorFitToTryAgain) {
  constexpr int64_t kSize = int64_t{1} << 25;
  const Tensor x = arange(kSize) * 2;
  eval(wholes() + 1);  // starts the threads, whose stacks count
  empty_cache();
  {
    const AddressLimit limit(kSize);
    EXPECT_THROW(eval(x), StorageError);
  }
  EXPECT_EQ(x[-1].item<int64_t>(), 2 * (kSize - 1));
}

TEST_F(Deferral, Rule1RunningOutOfMemoryInAConvolutionLeavesItFitToTryAgain) {
  if (!has_pixel_kernels() || !kKeepsFreedMemory) GTEST_SKIP();
  // The first lacks room for its result, and the second for its packed weight.
  for (const auto& [channels, side] : {std::pair{16, 1024}, std::pair{960, 5}}) {
    const Tensor x = ones({1, channels, side, side}), weight = ones({channels, channels, 2, 2});
    const Tensor y = relu(nn::functional::conv2d(x, weight)) + 1;
    eval(wholes() + 1);
    empty_cache();
    {
      const AddressLimit limit(8 << 20);
      EXPECT_THROW(eval(y), StorageError);
    }
    EXPECT_TRUE((y == 4 * channels + 1).all().item<bool>());
  }
}

TEST_F(Deferral, Rule2ASmallOperationRunsAtOnceWithOneAllocation) {
  if (!kCountsAllocations) GTEST_SKIP() << "ThreadSanitizer has its own operator new";
  const Tensor x = wholes(16).view({4, 4});
  const Tensor row = wholes(4);
  const Tensor counts = arange(4);
  const Tensor largest = wholes(8191);
  EXPECT_FALSE(is_pending(largest + 1));
  EXPECT_EQ(allocations_of([&] { (void)(x + x); }), 1);
  EXPECT_EQ(allocations_of([&] { (void)(x * 2); }), 1);
  EXPECT_EQ(allocations_of([&] { (void)(x + row); }), 1);
  EXPECT_EQ(allocations_of([&] { (void)(x < counts); }), 1);
  EXPECT_EQ(allocations_of([&] { (void)largest.tanh(); }), 1);
  EXPECT_EQ(allocations_of([&] { (void)x.t(); }), 1);
  EXPECT_EQ(allocations_of([&] { (void)x.sum(); }), 1);
  EXPECT_EQ(allocations_of([&] { (void)x.sum(0); }), 1);
  EXPECT_EQ(allocations_of([&] { (void)x.matmul(x); }), 1);
  EXPECT_EQ(allocations_of([&] { x.add_(row); }), 0);
  EXPECT_EQ(allocations_of([&] { x.tanh_(); }), 1);
  const Tensor w = x.clone().requires_grad_();
  EXPECT_EQ(allocations_of([&] { (void)(w * w); }), 2);
  EXPECT_EQ(allocations_of([&] { (void)w.sum(); }), 2);
  EXPECT_EQ(allocations_of([&] { (void)w.matmul(w); }), 2);
}

TEST_F(Deferral, Rule2ASmallOperationTakesNoLock) {
  const Tensor x = wholes(16).requires_grad_();
  std::unique_lock lock(fusion::graph().mutex);
  auto work = std::async(std::launch::async, [&] { return (x * x).add_(1).view({4, 4}).sum(0).sum().item<float>(); });
  const std::future_status status = work.wait_for(std::chrono::minutes(1));
  lock.unlock();
  EXPECT_EQ(status, std::future_status::ready);
}

TEST_F(Deferral, Rule3PendingWorkIsBoundedInSteps) {
  Tensor x = wholes(8192);
  int64_t most = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    x = x * -1 + 3;
    if (i % 1009 == 0 || i < 200) most = std::max(most, pending_cost(x).steps);
  }
  EXPECT_GT(most, 10);
  EXPECT_LE(most, 120);
  EXPECT_TRUE(holds(x, whole));
}

TEST_F(Deferral, Rule3PendingWorkIsBoundedInTheBytesThatItKeepsAlive) {
  Tensor total = zeros({kLarge});
  for (int i = 0; i < 100; ++i) {
    total = total + wholes();
    ASSERT_LE(pending_cost(total).bytes, 16 << 20);
  }
  EXPECT_TRUE(holds(total, [](int64_t i) { return whole(i) * 100; }));
  // A sliver must not pin the whole of a storage that the caller has dropped.
  EXPECT_FALSE(is_pending(empty({1000, 10'000})[0] * 2));
}

constexpr int64_t kMebibyte = 1 << 20;

/// A filled float32 tensor.
Tensor mebibytes(int64_t count, float value) {
  Tensor x = full({count * kMebibyte / 4}, value);
  eval(x);
  return x;
}

/// A pending sum that alone holds its `terms` storages.
Tensor pinning_sum(int terms, int64_t size = 1) {
  std::vector<Tensor> parts(terms);
  for (Tensor& part : parts) part = mebibytes(size, 1);
  return std::accumulate(parts.begin() + 1, parts.end(), parts[0]);
}

TEST_F(Deferral, Rule3AllPendingWorkTogetherPinsLittleMoreThanItsResults) {
  std::array<std::vector<Tensor>, 3> lists;
  {
    std::vector<std::jthread> threads;
    threads.reserve(lists.size());
    for (std::vector<Tensor>& list : lists)
      threads.emplace_back([&list] { std::generate_n(std::back_inserter(list), 15, [] { return pinning_sum(5); }); });
  }
  (void)mebibytes(4, 0);
  int64_t excess = 0;
  for (const std::vector<Tensor>& list : lists)
    for (const Tensor& sum : list) excess += is_pending(sum) ? pending_cost(sum).bytes - kMebibyte : 0;
  EXPECT_LE(excess, 16 * kMebibyte);
  for (const std::vector<Tensor>& list : lists)
    for (const Tensor& sum : list) EXPECT_EQ(sum.amin().item<float>(), 5);
}

TEST_F(Deferral, Rule3StoragesThatAreDroppedLaterCountToo) {
  Tensor a = mebibytes(24, 1), b = mebibytes(24, 2);
  const Tensor sum = a + b;
  (void)mebibytes(8, 0);
  EXPECT_TRUE(is_pending(sum));
  a = b = Tensor();
  (void)mebibytes(8, 0);
  EXPECT_FALSE(is_pending(sum));
}

TEST_F(Deferral, Rule3NothingIsComputedThatWouldNotFreeMemoryOrIsAboutToBeReduced) {
  const Tensor doubled = mebibytes(24, 1) * 2;
  const Tensor sum = pinning_sum(2, 24);
  EXPECT_EQ(count([&] { (void)sum.view({-1, 4}).sum(1); }).programs, 1);
  EXPECT_TRUE(is_pending(sum));
  empty_cache();
  EXPECT_FALSE(is_pending(sum));
  EXPECT_TRUE(is_pending(doubled));
}

TEST_F(Deferral, Rule3PendingWorkIsSettledBeforeMemoryRunsOut) {
  if (!kKeepsFreedMemory) GTEST_SKIP() << "a sanitizer holds freed memory back";
  const std::function<void()> needs[] = {[] { (void)mebibytes(10, 0); },
                                         [] { const Scratch<char> scratch(10 * kMebibyte); }};
  for (const auto& need : needs) {
    eval(wholes() + 1);
    empty_cache();
    const Tensor sum = pinning_sum(7, 2);  // too little for the bound
    ASSERT_TRUE(is_pending(sum));
    {
      const AddressLimit limit(6 * kMebibyte);
      EXPECT_NO_THROW(need());
    }
    EXPECT_FALSE(is_pending(sum));
    EXPECT_EQ(sum.amin().item<float>(), 7);
  }
}

TEST_F(Deferral, Rule4AWidenedCopyIsMadeAgainRatherThanStored) {
  const Tensor x = wholes().to(float16);
  eval(x);
  const Tensor wide = x.to(float32);
  for (int round = 0; round < 3; ++round) EXPECT_EQ((wide * round).amax().item<int>(), 20 * round);
  EXPECT_TRUE(is_pending(wide));
  x.add_(wide);
  EXPECT_TRUE(holds(wide, whole));
}

TEST_F(Deferral, Rule4NoStepIsComputedMoreThanTwice) {
  const Tensor x = wholes();
  const Tensor first = x * 2;
  const Tensor second = first + 1;
  const Tensor third = second * second;
  const auto used = count([&] {
    for (int round = 0; round < 5; ++round)
      for (const Tensor& y : {third, second, first}) (void)y.amax();
  });
  EXPECT_EQ(used.operations, 2 * 3);
}

TEST_F(Deferral, Rule4SharingDoesNotMultiplyTheWork) {
  Tensor p = wholes();
  Tensor q = p + 2;
  const auto used = count([&] {
    for (int round = 0; round < 100; ++round) {
      std::tie(p, q) = std::pair((p + q) * 0.5, p - q);
      std::tie(p, q) = std::pair(p + q * 0.5, p - q * 0.5);
    }
    eval(p, q);
  });
  EXPECT_LE(used.operations, 2 * (100 * 7 + 1));
  EXPECT_TRUE(holds(q, [](int64_t i) { return whole(i) + 2; }));
}

TEST_F(Deferral, Rule4AHandleAloneStoresNothing) {
  const Tensor middle = wholes() * 2;
  eval(middle + 1);
  EXPECT_TRUE(is_pending(middle));
  eval(middle + 2);
  EXPECT_FALSE(is_pending(middle));
}

TEST_F(Deferral, Rule4ASmallerOperandIsComputedBeforeItIsBroadcast) {
  const Tensor row = wholes(10'000).exp();
  ASSERT_TRUE(is_pending(row));
  const Tensor grid = wholes(50'000).view({5, 10'000}) * row;
  EXPECT_FALSE(is_pending(row));
  EXPECT_EQ(count([&] { eval(grid); }).operations, 1);
}

TEST_F(Deferral, Rule5AWriteSettlesWhatReadsItsStorage) {
  const std::function<void(const Tensor&)> writes[] = {[](const Tensor& t) { t += 5; },
                                                       [](const Tensor& t) { t.zero_(); },
                                                       [](const Tensor& t) { t(slice(1000, {}, 7)) = 3; },
                                                       [](const Tensor& t) { t.detach().copy_(ones({kLarge})); },
                                                       [](const Tensor& t) { t.set({kLarge - 1}, 500); },
                                                       [](const Tensor& t) {
                                                         t(slice(20, 22)) = tensor({1.f, 2.f});
                                                       },
                                                       [](const Tensor& t) { t[t > 0] = -1; },
                                                       [](const Tensor& t) {
                                                         t[tensor({30, 70})] += 9;
                                                       },
                                                       [](const Tensor& t) { t.normal_(); },
                                                       [](const Tensor& t) { t.data<float>()[11] = 99; }};
  for (const auto& write : writes) {
    const Tensor x = wholes();
    const Tensor middle = x * 2;
    const Tensor last = middle + 1;
    const Tensor tail = x(slice(9)) - 4;
    write(x);
    write(middle);
    EXPECT_TRUE(holds(last, [](int64_t i) { return whole(i) * 2 + 1; })) << &write - writes;
    EXPECT_TRUE(holds(tail, [](int64_t i) { return whole(i + 9) - 4; })) << &write - writes;
  }
}

TEST_F(Deferral, Rule5AnOverlappingWriteReadsTheSourceAsItWas) {
  for (const int64_t side : {5, 601}) {
    const Tensor m = wholes(side * side).view({side, side});
    const Tensor doubled = m * 2;
    m += m.t() + doubled;
    EXPECT_TRUE(holds(m, [&](int64_t i) { return 3 * whole(i) + whole(i % side * side + i / side); }));
    EXPECT_TRUE(holds(doubled, [](int64_t i) { return 2 * whole(i); }));

    const Tensor v = wholes(side * side);
    v(slice(1)) -= v(slice({}, -1));
    EXPECT_TRUE(holds(v, [](int64_t i) { return whole(i) - (i > 0 ? whole(i - 1) : 0); }));
  }
}

TEST_F(Deferral, Rule5TwoStoragesOnOneMemoryStillOverlap) {
  std::vector<float> memory = table(kLarge + 1, whole);
  from_blob(memory.data() + 1, {kLarge}).copy_(from_blob(memory.data(), {kLarge}));
  EXPECT_EQ(memory, table(kLarge + 1, [](int64_t i) { return whole(std::max<int64_t>(i - 1, 0)); }));
}

TEST_F(Deferral, Rule6MemoryThatOthersCanWriteIsReadAtTheCall) {
  std::vector<float> memory = table(kLarge, whole);
  const Tensor result = from_blob(memory.data(), {kLarge}) * 2 + 1;
  std::fill(memory.begin(), memory.end(), 8.f);
  EXPECT_TRUE(holds(result, [](int64_t i) { return whole(i) * 2 + 1; }));

  const Tensor x = wholes();
  const Tensor before = x - 1;
  float* window = x.data<float>();
  const Tensor after = x + 1;
  std::fill_n(window, kLarge, 0.f);
  EXPECT_TRUE(holds(before, [](int64_t i) { return whole(i) - 1; }));
  EXPECT_TRUE(holds(after, [](int64_t i) { return whole(i) + 1; }));
}

TEST_F(Deferral, Rule6AnExportStopsCountingWhenItIsReleased) {
  const Tensor x = wholes();
  EXPECT_EQ(x.data<const float>()[3], whole(3));
  EXPECT_TRUE(is_pending(x + 1));
  std::shared_ptr<float> window = x.shared_data<float>();
  EXPECT_FALSE(is_pending(x + 1));
  window.reset();
  EXPECT_TRUE(is_pending(x + 1));
}

TEST_F(Deferral, Rule7RandomNumbersAreReservedAtTheCall) {
  const auto draw = [](bool fuses, int threads) {
    const Settings settings(fuses, threads);
    manual_seed(41);
    const Tensor first = rand({kLarge});
    const Tensor second = randn({kLarge});
    const Tensor cancelled = first + -first;
    manual_seed(99);
    eval(second, cancelled);
    return cat({first, second, cancelled});
  };
  const Tensor eager = draw(false, 1);
  EXPECT_TRUE(same_bits(draw(true, 1), eager));
  EXPECT_TRUE(same_bits(draw(true, 3), eager));
  EXPECT_EQ(eager(slice(2 * kLarge)).count_nonzero().item<int>(), 0);
  manual_seed(41);
  EXPECT_TRUE(same_bits(rand({10}), eager(slice(0, 10))));
}

TEST_F(Deferral, Rule8FusedAndUnfusedResultsHaveTheSameBits) {
  manual_seed(8);
  const Tensor x = (rand({kLarge}) - 0.5) * 800;
  const Tensor y = randn({kLarge});
  eval(x, y);
  const std::function<Tensor(const Tensor&, const Tensor&)> chains[] = {
      [](const Tensor& x, const Tensor& y) { return x * y + x; },
      [](const Tensor& x, const Tensor& y) { return (x * 0.1 + 0.3) * y - 0.7; },
      [](const Tensor& x, const Tensor&) { return x.to(float16).to(float32) - x; },
      [](const Tensor& x, const Tensor&) { return (x.to(float16) * x.to(float16)).to(float32); },
      [](const Tensor& x, const Tensor& y) { return x.to(bfloat16) * y.to(bfloat16) + 0.1; },
      [](const Tensor& x, const Tensor&) { return (x.to(int8) * 3 + 100).to(float64) / 7; },
      [](const Tensor& x, const Tensor& y) { return 0.5 * y * (1 + tanh(0.8 * (y + 0.04 * y.pow(3)))) + sin(x); },
      [](const Tensor& x, const Tensor&) { return (full_like(x, 0.1, {float16}) * 3).exp() + x; }};
  for (const auto& chain : chains) {
    const Tensor fused = chain(x, y);
    ASSERT_TRUE(is_pending(fused));
    EXPECT_TRUE(same_bits(chain(x(slice(0, 99)), y(slice(0, 99))), fused(slice(0, 99)))) << &chain - chains;
    const Settings unfused(false);
    EXPECT_TRUE(same_bits(chain(x, y), fused)) << &chain - chains;
  }
}

TEST_F(Deferral, Rule9ManyThreadsMayReadOnePendingTensor) {
  const Tensor x = wholes(20'000);
  for (int round = 0; round < 100; ++round) {
    const Tensor input = x.clone();
    const Tensor shared = input * 2 + 1;
    std::atomic<int> right = 0;
    {
      std::vector<std::jthread> threads;
      threads.reserve(6);
      for (int k = 0; k < 6; ++k)
        threads.emplace_back([&, k] {
          const bool is_right = k % 2 == 0 ? holds(shared + k, [k](int64_t i) { return whole(i) * 2 + 1 + k; })
                                           : (shared * k).amax().item<int>() == 41 * k;
          right += is_right ? 1 : 0;
        });
      // Eager code could do this safely, since nobody else reads `input` any more.
      input.zero_();
    }
    ASSERT_EQ(right, 6);
  }
}

void run_on_small_stack(void (*work)()) {
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 512 << 10);
  const auto start = [](void* given) -> void* {
    (*static_cast<void (**)()>(given))();
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &small_stack, start, &work), 0);
  pthread_join(thread, nullptr);
}

TEST_F(Deferral, Rule10GraphsAreWalkedAndFreedWithoutRecursion) {
  run_on_small_stack([] {
    const Tensor x = wholes(8192).requires_grad_();
    Tensor y = x;
    for (int i = 0; i < 20'001; ++i) y = -y;
    y.sum().backward();
    EXPECT_TRUE(holds(x.grad(), [](int64_t) { return -1; }));
  });
}

TEST_F(Deferral, Rule10TensorsThatOwnEachOtherAreFreedWithoutRecursion) {
  run_on_small_stack([] {
    static float element = 0;
    Tensor (*const owners[])(const Tensor&) = {
        [](const Tensor& x) {
          Tensor owner = zeros({1});
          owner.set_grad(x);
          return owner;
        },
        [](const Tensor& x) {
          const Tensor base = zeros({1});
          base.set_grad(x);
          return base.view({1});
        },
        [](const Tensor& x) {
          Tensor owner = zeros({1}, {.requires_grad = true});
          owner.register_hook([x](const Tensor&) { return x; });
          return owner;
        },
        [](const Tensor& x) { return from_blob(&element, {1}, {.deleter = [x](void*) {}}); }};
    for (const auto owner_of : owners) {
      bool is_freed = false;
      Tensor chain = from_blob(&element, {1}, {.deleter = [&](void*) { is_freed = true; }});
      for (int i = 0; i < 50'000; ++i) chain = owner_of(chain);
      EXPECT_FALSE(is_freed);
      chain = Tensor();
      EXPECT_TRUE(is_freed);
    }
  });
}

TEST_F(Deferral, AForkedChildCanFinishWorkThatAnotherThreadHadStarted) {
  const Settings settings(true, 2);
  const Tensor x = wholes();
  for (int round = 0; round < 20; ++round) {
    const Tensor pending = x * 3;
    const std::jthread rival([&] { eval(pending); });
    usleep(round * 20);
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(holds(pending + 1, [](int64_t i) { return whole(i) * 3 + 1; }) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace plait::test
