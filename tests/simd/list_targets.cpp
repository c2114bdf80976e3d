// Prints the SIMD targets that plait is compiled for and that this processor runs, the best first.

#include <cstdint>
#include <cstdio>

#include <hwy/targets.h>

int main() {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) std::puts(hwy::TargetName(target));
}
