#include "process/service.hpp"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <thread>

#include <gtest/gtest.h>

#include <plait/autograd.hpp>
#include <plait/nn.hpp>
#include <plait/operators.hpp>
#include <plait/runtime.hpp>

namespace plait::test {
namespace {

namespace F = nn::functional;

struct Model : nn::Layer {
  nn::Conv2d stem = register_module("stem", nn::Conv2d(3, 16, 3, {.padding = 1}));
  nn::BatchNorm2d batch_norm = register_module("batch_norm", nn::BatchNorm2d(16));
  nn::Conv2d wide = register_module("wide", nn::Conv2d(16, 32, 3, {.padding = 1}));
  nn::GroupNorm group_norm = register_module("group_norm", nn::GroupNorm(4, 32));
  nn::LayerNorm layer_norm = register_module("layer_norm", nn::LayerNorm(32));
  nn::MultiheadAttention attention = register_module("attention", nn::MultiheadAttention(32, 4, {.batch_first = true}));
  nn::Linear gate = register_module("gate", nn::Linear(32, 32));
  nn::Linear head = register_module("head", nn::Linear(32, 10));

  Tensor forward(const Tensor& images) const override {
    const Tensor features = F::gelu(group_norm(wide(batch_norm(stem(images * 2 - 1)).relu())));
    Tensor tokens = F::max_pool2d(features, 2).flatten(2).transpose(1, 2);
    const Tensor normed = layer_norm(tokens);
    tokens = tokens + attention(normed, normed, normed, {.need_weights = false}).output;
    tokens = tokens * gate(tokens).sigmoid() + 0.5 * tokens.tanh();
    return head(tokens.mean(1)).log_softmax(-1);
  }
};

std::shared_ptr<Model> seeded_model() {
  manual_seed(1);
  auto model = std::make_shared<Model>();
  model->eval();
  return model;
}

double resident_mib() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) * 0x1p-20;
}

/// What the process holds once the caches of plait and of malloc are empty.
struct Footprint {
  Footprint() {
    empty_cache();
    malloc_trim(0);
    const struct mallinfo2 heap = mallinfo2();
    heap_kib = static_cast<double>(heap.uordblks + heap.hblkhd) * 0x1p-10;
    resident = resident_mib();
  }

  double heap_kib;
  double resident;
};

}  // namespace

Service::Service() : model_(seeded_model()) {
  const NoGrad unrecorded;
  const std::shared_ptr<Model> exact = seeded_model();
  exact->to(float64);
  const int threads = get_num_threads();
  set_num_threads(1);
  for (const int batch : {1, 2, 3, 5, 8, 13, 33}) {
    const Tensor& request = requests_.emplace_back(rand({batch, 3, 16, 16}));
    const Tensor answer = (*model_)(request);
    EXPECT_LT((answer - (*exact)(request.to(float64))).abs().max().item<double>(), 1e-5);
    answers_.push_back(answer.to_vector<float>());
  }
  set_num_threads(std::max(threads, 3));
}

bool Service::answers(int number) const {
  // Some clients forget to turn recording off.
  const GradMode mode(number % 5 == 0);
  const std::size_t i = number % requests_.size();
  return (*model_)(requests_[i]).detach().to_vector<float>() == answers_[i];
}

long repeat_on_threads(int threads, double seconds, const std::function<void(int, int)>& work) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  std::atomic<long> calls = 0;
  std::vector<std::jthread> running;
  running.reserve(threads);
  for (int thread = 0; thread < threads; ++thread)
    running.emplace_back([&, thread] {
      int round = 0;
      const auto few_rounds = [&] {
        for (int i = 0; i < 3; ++i) work(thread, round++);
      };
      while (round == 0 || Clock::now() < end) thread % 2 == 0 ? few_rounds() : std::thread(few_rounds).join();
      calls += round;
    });
  running.clear();
  return calls;
}

void expect_flat_memory_while_serving(const Service& service, double seconds) {
  std::atomic<long> wrong = 0;
  const auto serve = [&](double for_seconds) {
    std::vector<double> peaks(kClients);
    const long calls = repeat_on_threads(kClients, for_seconds, [&](int thread, int round) {
      wrong += service.answers(thread * 3 + round) ? 0 : 1;
      if (round % 16 == 0) peaks[thread] = std::max(peaks[thread], resident_mib());
    });
    return std::pair(calls, std::ranges::max(peaks));
  };
  const auto [early_calls, early_peak] = serve(seconds / 4);
  const Footprint early;
  const auto [late_calls, late_peak] = serve(seconds * 3 / 4);
  const Footprint late;

  EXPECT_EQ(wrong, 0);
  if (kIsSanitized) return;
  // The heap is counted exactly, so it shows a leak of a few bytes a call. The peak depends on how calls coincide.
  EXPECT_LT(late.heap_kib, early.heap_kib + 64);
  EXPECT_LT(late.resident, early.resident + 16);
  EXPECT_LT(late_peak, early.resident + 256);
  std::printf(
      "%ld answers in %g s, %ld wrong. In the first quarter and the rest: %.0f and %.0f MiB resident at most, then "
      "%.0f "
      "and %.0f MiB at rest, with %.0f and %.0f KiB of heap in use.\n",
      early_calls + late_calls, seconds, wrong.load(), early_peak, late_peak, early.resident, late.resident,
      early.heap_kib, late.heap_kib);
  std::fflush(stdout);
}

}  // namespace plait::test
