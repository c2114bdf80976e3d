// Limits that real drivers have, and PoCL by default does not.

#include <clblast_c.h>

#include "backends/opencl/on_opencl.hpp"
#include "backends/opencl/strict_driver.hpp"

namespace plait::test {
namespace {

void expect_every_kind_of_kernel_as_on_cpu() {
  const Tensor x = whole_numbers({3, 5000});
  const Tensor rows = tensor({2, 0, 2, 2});
  const auto expect_same = [&](const char* kind, const auto& f) {
    EXPECT_TRUE(equal(f(x.to("opencl"), rows.to("opencl")).cpu(), f(x, rows))) << kind;
  };
  using In = const Tensor&;
  expect_same("map", [](In t, In) { return t + 1; });
  expect_same("sum of rows", [](In t, In) { return t.sum(1); });
  expect_same("sum of columns", [](In t, In) { return t.view(60, 250).sum(0); });
  expect_same("scan of rows", [](In t, In) { return t.cumsum(1); });
  expect_same("scan of columns", [](In t, In) { return t.view(60, 250).cumsum(0); });
  expect_same("sort", [](In t, In) { return t.argsort(1); });
  expect_same("gather and scatter", [](In t, In i) { return t.clone().index_add_(0, i, t.index_select(0, i)); });
  expect_product_as_on_cpu({2, 70, 33}, {2, 33, 65});
}

TEST(OpenClLimits, KernelsFitTheDevicesAndTheirOwnWorkGroupsAndTheSizeOfALaunch) {
  in_fresh_process([] {
    setenv("POCL_MAX_WORK_GROUP_SIZE", "100", 1);
    strict_driver.kernel_work_group = 24;
    strict_driver.address_bits = 7;
    expect_every_kind_of_kernel_as_on_cpu();
    EXPECT_EQ(strict_driver.last_work_group, 16);
  });
}

TEST(OpenClLimits, NoLaunchHasTwoToThe32WorkItems) {
  in_fresh_process([] {
    strict_driver.skips_launches = true;
    constexpr int64_t kCount = int64_t{1} << 42;
    (void)tensor(1.F).to("opencl").expand({kCount}).sum();
    // A work-item adds up at most 16 packs of four floats.
    EXPECT_GE(strict_driver.work_items, kCount / 64);
  });
}

/// By default only products of some 900 cubed take scratch space.
void have_clblast_take_scratch_space() {
  synchronize("opencl");
  const char* name = "XGEMM_MIN_INDIRECT_SIZE";
  const std::size_t size = 1;
  ASSERT_EQ(CLBlastOverrideParameters(strict_driver.opened, "GemmRoutine", CLBlastPrecisionSingle, 1, &name, &size),
            CLBlastSuccess);
}

TEST(OpenClLimits, AProductNeedsNoBufferLargerThanItsOperands) {
  in_fresh_process([] {
    strict_driver.largest_buffer = sizeof(float) * 131 * 131;
    have_clblast_take_scratch_space();
    expect_product_as_on_cpu({131, 131}, {131, 131});
    // CLBlast would need a dense copy of this.
    const Tensor wide = tensor(2.F).to("opencl").expand({100, 400});
    EXPECT_TRUE(equal(matmul(wide, wide.t()).cpu(), full({100, 100}, 1600.F)));
    EXPECT_THROW((void)empty({131 * 131 + 1}, {.device = "opencl"}), StorageError);
  });
}

TEST(OpenClLimits, ClblastWorksInThePoolsScratchSpaceOrIsPassedOver) {
  for (const std::size_t kernel_work_group : {1024, 2}) {
    in_fresh_process([&] {
      strict_driver.kernel_work_group = kernel_work_group;
      have_clblast_take_scratch_space();
      expect_product_as_on_cpu({70, 33}, {33, 65});
    });
  }
}

}  // namespace
}  // namespace plait::test
