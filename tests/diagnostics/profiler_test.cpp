#include <gtest/gtest.h>

#include <map>
#include <plait/plait.hpp>

#include "support/environment.hpp"

namespace plait::profiler {
namespace {

using Counts = std::map<std::string, std::int64_t>;

Counts counts_in(const Profile& profile) {
  Counts counts;
  for (const Cost& cost : profile.key_averages()) counts[cost.key] = cost.count;
  return counts;
}

TEST(Profiler, SeesEachKindOfPrimitive) {
  for (const std::int64_t size : {4, 128}) {
    const Tensor x = randn({size, size}).requires_grad_();
    const Tensor places = arange(2);
    Profile profile;
    cat({matmul(x, x).exp().cumsum(0), x.index_select(0, places), sort(x).values}).sum().backward();
    profile.stop();
    const Counts counts = counts_in(profile);
    for (const char* key : {"matmul", "exp", "cumsum", "index_select", "cat", "sum", "exp_backward", "accumulate_grad"})
      EXPECT_TRUE(counts.contains(key)) << key << '\n' << table(profile.key_averages());
    EXPECT_EQ(counts.at("matmul"), 1);
  }
}

TEST(Profiler, SharesAFusedPassAmongItsOperations) {
  const Tensor x = randn({1 << 16});
  Profile profile;
  Tensor y;
  {
    const RecordFunction label("chain");
    y = exp(x) + 1;
  }
  eval(y.sum());
  y = {};
  profile.stop();
  const Trace& trace = profile.trace();
  ASSERT_EQ(trace.passes.size(), 1);
  const FusedPass& pass = trace.passes[0];
  std::map<std::string, double> shares;
  for (const auto& [event, fraction] : pass.shares) shares[trace.events[event].key] = fraction;
  ASSERT_EQ(shares.size(), 3);
  EXPECT_NEAR(shares["exp"] + shares["add"] + shares["sum"], 1, 1e-12);
  EXPECT_GT(shares["exp"], shares["add"]);

  // The label had ended before the pass began.
  const Event& label = trace.events[0];
  EXPECT_LE(label.end, pass.start);
  EXPECT_NEAR(label.cpu_time_total + label.device_time_total,
              label.end - label.start + (1 - shares["sum"]) * (pass.end - pass.start), 1e-3);
  EXPECT_EQ(label.device_time_total > 0, test::on_gpu());
}

TEST(Profiler, LeavesABadIndexToBeReportedWhenItWouldHaveBeen) {
  if (!test::on_gpu()) GTEST_SKIP() << "the CPU reports it at the call";
  const Profile profile;
  eval(ones({3}).index_select(0, full({1}, 7, {int64})) + 1);
  EXPECT_THROW(synchronize(test::test_device()), IndexError);
}

TEST(Profiler, FollowsItsSchedule) {
  const Tensor x = ones({2});
  std::vector<std::int64_t> ends;
  const auto on_ready = [&](Profile& profile) {
    ends.push_back(profile.step_num());
    EXPECT_EQ(counts_in(profile), (Counts{{"ProfilerStep*", 2}, {"exp", 2}}));
  };
  Profile profile(
      {.schedule = schedule({.wait = 1, .warmup = 1, .active = 2, .repeat = 2}), .on_trace_ready = on_ready});
  for (int step = 0; step < 12; ++step) {
    eval(exp(x));
    profile.step();
  }
  profile.stop();
  EXPECT_EQ(ends, (std::vector<std::int64_t>{4, 8}));
}

TEST(Profiler, RecordsOneAtATime) {
  {
    const Profile first;
    EXPECT_THROW(const Profile second, ValueError);
    EXPECT_THROW((void)first.events(), ValueError);
  }
  EXPECT_NO_THROW(const Profile later);
}

TEST(Profiler, PrintsATable) {
  const std::vector<Cost> rows{{.key = "add", .count = 2, .cpu_time_total = 500, .self_cpu_time_total = 500},
                               {.key = "a long näme", .cpu_time_total = 2000, .self_cpu_time_total = 1500}};
  EXPECT_EQ(table(rows, {.sort_by = "cpu_time", .max_name_column_width = 10}),
            "Name        Self CPU %   Self CPU  CPU total %  CPU total  CPU time avg  Calls\n"
            "----------  ----------  ---------  -----------  ---------  ------------  -----\n"
            "a long ...      75.00%    1.500ms      100.00%    2.000ms       2.000ms      1\n"
            "add             25.00%  500.000us       25.00%  500.000us     250.000us      2\n"
            "----------  ----------  ---------  -----------  ---------  ------------  -----\n"
            "Self CPU time total: 2.000ms\n");
  EXPECT_THROW((void)table({}, {.sort_by = "size"}), ValueError);
}

}  // namespace
}  // namespace plait::profiler
