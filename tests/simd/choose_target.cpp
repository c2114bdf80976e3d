// Preloaded, hides from Highway every SIMD target but the one that PLAIT_TEST_SIMD names.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <hwy/targets.h>

namespace {

[[gnu::constructor]] void choose_target() {
  const char* name = std::getenv("PLAIT_TEST_SIMD");
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets())
    if (name != nullptr && std::string_view(name) == hwy::TargetName(target)) return hwy::DisableTargets(~target);
  std::fputs("PLAIT_TEST_SIMD must be one of the names that list_simd_targets prints\n", stderr);
  std::_Exit(2);
}

}  // namespace
