// PoCL and the LLVM in it install handlers of their own, and start threads.

#include "backends/gpu/scratch_folder.hpp"
#include "backends/opencl/on_opencl.hpp"
#include "process/signal_settings.hpp"

namespace plait::test {
namespace {

void expect_signals_kept(const std::function<void()>& work) {
  std::signal(SIGUSR1, [](int) {});
  std::signal(SIGHUP, SIG_IGN);
  const auto before = signal_settings();
  (void)devices();
  EXPECT_EQ(signal_settings(), before);
  work();
  EXPECT_EQ(signal_settings(), before);
  for (const int number : {SIGINT, SIGTERM, SIGUSR2}) EXPECT_EQ(send_and_await(number), number);
}

// With its SIGFPE handler PoCL starts LLVM as it lists devices. Without, as on Arm, the first compilation does.
TEST(OpenClSignals, SurviveListingCompilingAndLoading) {
  for (const char* handles_sigfpe : {"1", "0"}) {
    const gpu::test::ScratchFolder kernels;
    for (int run = 0; run < 2; ++run) {
      const gpu::test::ScratchFolder pocls_kernels;
      in_fresh_process([&] {
        setenv("POCL_SIGFPE_HANDLER", handles_sigfpe, 1);
        setenv("PLAIT_CACHE_DIR", kernels.path().c_str(), 1);
        setenv("POCL_CACHE_DIR", pocls_kernels.path().c_str(), 1);
        unsetenv("POCL_WORK_GROUP_SPECIALIZATION");  // so that one of PoCL's threads compiles too
        expect_signals_kept([] { EXPECT_EQ((tensor(2).to("opencl") + 1).item<int>(), 3); });
      });
    }
  }
}

TEST(OpenClSignals, SurviveClblastsCompiling) {
  in_fresh_process([] {
    setenv("POCL_SIGFPE_HANDLER", "0", 1);
    expect_signals_kept([] { expect_product_as_on_cpu({3, 4}, {4, 5}); });
  });
}

}  // namespace
}  // namespace plait::test
