// What plait leaves alone in the process that it lives in: signals, stacks, idle processors and the way out.

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <thread>

#include <gtest/gtest.h>

#include <plait/files.hpp>
#include <plait/operators.hpp>
#include <plait/runtime.hpp>

#include "process/child.hpp"
#include "process/service.hpp"
#include "process/signal_settings.hpp"

namespace plait::test {
namespace {

TEST(Signals, KeepTheirHandlersAndMask) {
  const auto before = signal_settings();
  EXPECT_TRUE(Service().answers(6));
  EXPECT_EQ(signal_settings(), before);
}

TEST(Signals, AreLeftForTheThreadThatWaitsForThem) {
  EXPECT_TRUE(passes_in_child([] {
    EXPECT_TRUE(Service().answers(6));
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGRTMIN}) EXPECT_EQ(send_and_await(number), number);
  }));
}

TEST(Signals, ThatInterruptSystemCallsSpoilNothing) {
  EXPECT_TRUE(passes_in_child([] {
    const Service service;
    static std::atomic<int> interruptions = 0;
    struct sigaction without_restart {};
    without_restart.sa_handler = [](int) { ++interruptions; };
    sigaction(SIGUSR1, &without_restart, nullptr);
    const std::jthread interrupter([victim = pthread_self()](const std::stop_token& stop) {
      while (!stop.stop_requested() && pthread_kill(victim, SIGUSR1) == 0) usleep(20);
    });
    const Tensor x = arange(300'000);
    do {
      EXPECT_TRUE(service.answers(6));
      for (const char* suffix : {".npz", ".safetensors"}) {
        const std::string path = testing::TempDir() + "plait-interrupted-" + std::to_string(getpid()) + suffix;
        save(TensorDict{{"x", x}}, path);
        EXPECT_TRUE(equal(load_dict(path).at("x"), x));
        std::filesystem::remove(path);
      }
    } while (interruptions < 100);
  }));
}

/// The work that needs most stack: long Programs with many values alive and transposed inputs, alone and under each
/// kind of reduction, and then a sort and a model.
void use_much_stack() {
  std::vector<Tensor> inputs(16);
  std::ranges::generate(inputs, [] { return (ones({1024, 64}, {float64}) + 0 * rand({1024, 64})).t(); });
  eval(inputs);
  const auto chain = [&] {
    std::vector<Tensor> alive;
    alive.reserve(48);
    for (int i = 0; i < 48; ++i) alive.push_back(inputs[i % 15].sqrt());
    Tensor total = ones({64, 1024}, {float64}).cumprod(1);
    for (const Tensor& value : alive) total = value.pow(total);
    return total;
  };
  EXPECT_EQ(chain().to_vector<double>().back(), 1);
  EXPECT_EQ(chain().sum(0).max().item<double>(), 64);
  EXPECT_EQ(chain().sum(1).max().item<double>(), 1024);
  EXPECT_EQ(chain().argmax(0).max().item<int64_t>(), 0);
  EXPECT_EQ(randperm(5000).sort().values.to_vector<int64_t>().back(), 4999);
  EXPECT_TRUE(Service().answers(6));
}

TEST(Stacks, Of512KiBAreEnoughForACaller) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer makes frames larger";
  // The stack has room to spare, and is marked beforehand to show how far down it was used.
  constexpr std::size_t kBytes = std::size_t{8} << 20;
  constexpr char kMark = 0x5a;
  std::vector<char> stack(kBytes, kMark);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), kBytes);
  const auto run = [](void*) -> void* { return use_much_stack(), nullptr; };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, run, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  const auto used = stack.end() - std::ranges::find_if(stack, [](char byte) { return byte != kMark; });
  EXPECT_LT(used, 512 << 10);
  std::printf("%td KiB of stack were used.\n", used >> 10);
}

TEST(Stacks, OfWorkersDoNotFollowASmallDefault) {
  EXPECT_TRUE(passes_in_child([] {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, std::max<std::size_t>(32 << 10, PTHREAD_STACK_MIN));
    pthread_setattr_default_np(&attributes);
    set_num_threads(3);
    use_much_stack();
  }));
}

TEST(Idleness, TakesNoProcessorTime) {
  EXPECT_TRUE(Service().answers(6));
  usleep(20'000);
  const std::clock_t before = std::clock();
  usleep(200'000);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 200);
}

/// Uses plait as the program or a thread ends.
struct LastUser {
  Tensor filled = arange(100'000);
  Tensor pending = filled * 2;
  Tensor leaf = ones({3}, {.requires_grad = true});
  Tensor loss = leaf.square().sum();

  ~LastUser() {
    loss.backward();
    if ((pending + filled).max().item<int64_t>() != 299'997 || leaf.grad().sum().item<float>() != 6) std::abort();
  }
};

const LastUser made_before_main;

TEST(Exit, ComesAfterTensorsInStaticsAndThreadLocalsHaveBeenUsed) {
  EXPECT_TRUE(passes_in_child([] {
    const auto use = [] { thread_local const LastUser of_thread; };
    std::thread(use).join();
    use();
    static const LastUser made_late;
    std::exit(0);
  }));
}

TEST(Exit, IsCleanWhileOtherThreadsWork) {
  for (int round = 0; round < 4; ++round) {
    EXPECT_TRUE(passes_in_child([] {
      static const Service* const service = new Service;
      static std::atomic<int> answers = 0;
      for (int thread = 0; thread < 3; ++thread)
        std::thread([thread] {
          for (int i = thread;; ++i, ++answers)
            if (!service->answers(i) || rand({3}).max().item<float>() >= 1) std::abort();
        }).detach();
      while (answers < 3) usleep(100);
      std::exit(0);
    }));
  }
}

}  // namespace
}  // namespace plait::test
