#include "backends/gpu/launcher.hpp"

#include <bit>
#include <cstdlib>
#include <limits>

#include "core/fail.hpp"
#include "runtime/signals.hpp"

namespace plait::gpu {
namespace {

// Both dialects are written whichever is in use, so that a run on one can check that the other compiles.
void dump(const char* name, const std::string& portable) {
  const char* folder = std::getenv("PLAIT_DUMP_KERNELS");
  if (folder == nullptr || *folder == '\0') return;
  const std::string stem = fmt::format("{}/{}_{}", folder, name, digest(portable));
  write_atomically(stem + ".cu", translate(portable, Dialect::cuda, kMostThreads));
  write_atomically(stem + ".cl", translate(portable, Dialect::opencl, kMostThreads));
}

}  // namespace

Launcher::Launcher(std::unique_ptr<Driver> driver)
    : driver_(std::move(driver)),
      facts_(driver_->facts()),
      pool_(*driver_, facts_),
      disk_cache_(DiskCache::default_folder()) {}

bool Launcher::spills(Arguments& arguments) const {
  return arguments.buffers().size_bytes() + arguments.scalars().size() > facts_.argument_bytes;
}

Kernel Launcher::build(const Variant& variant, const Arguments::Declarations& declarations, bool spilled,
                       const Code& code) {
  const char* name = variant.name();
  const std::string portable =
      portable_source(name, variant.format(), declarations, spilled, code.functions, code.body);
  if (!facts_.has_float64 && uses_float64(portable))
    fail<TypeError>("{} cannot compute in float64; convert to float32 first", facts_.name);
  dump(name, portable);
  const KeepSignals program_signals;
  // Only a compiled kernel can say how many threads it allows, and it is compiled for an exact number.
  for (int allowed = std::min(facts_.most_threads, kMostThreads); allowed > 0;) {
    const auto threads = static_cast<int>(std::bit_floor<unsigned>(allowed));
    const Driver::Kernel handle = load_or_compile(name, translate(portable, facts_.dialect, threads));
    allowed = driver_->most_threads(handle);
    if (allowed >= threads) return {handle, threads};
  }
  fail<DeviceError>("{} has no room for even one thread of the kernel {}", facts_.name, name);
}

Driver::Kernel Launcher::load_or_compile(const char* name, const std::string& source) {
  const std::string key = facts_.identity + '\n' + source;
  return making_room([&] {
    if (const auto cached = disk_cache_.find(key))
      if (const Driver::Kernel kernel = driver_->load(name, *cached)) return kernel;
    std::string binary;
    const Driver::Kernel kernel = driver_->compile(name, source, binary);
    if (!binary.empty()) disk_cache_.store(key, binary);
    return kernel;
  });
}

void Launcher::enqueue(Kernel kernel, int64_t blocks, Arguments& arguments) {
  if (blocks > std::numeric_limits<std::int32_t>::max())
    fail<DeviceError>("{} cannot run {} blocks of threads at once; work on the tensor in parts", facts_.name, blocks);
  std::span<std::byte> scalars = arguments.scalars();
  Scratch spill;
  if (spills(arguments)) {
    spill = Scratch(pool_, scalars.size());
    driver_->upload(spill.get(), 0, scalars.data(), scalars.size());
    arguments.buffer("scalars", "Scalars", spill.get());
    scalars = {};
  }
  making_room([&] { driver_->launch(kernel.handle, blocks, kernel.threads, arguments.buffers(), scalars); });
}

}  // namespace plait::gpu
