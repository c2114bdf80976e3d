#include "backends/registry.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <charconv>
#include <mutex>

#include <plait/runtime.hpp>

#include "backends/cpu/cpu.hpp"
#include "backends/meta.hpp"
#include "backends/meters.hpp"
#include "backends/plugin.hpp"
#include "core/excerpt.hpp"
#include "core/fail.hpp"
#include "core/limits.hpp"
#include "runtime/blocks.hpp"
#include "runtime/long_work.hpp"
#include "runtime/plugins.hpp"
#include "runtime/signals.hpp"
#include "runtime/spare_memory.hpp"

namespace plait {
namespace {

std::vector<std::string>& package_folders() {
  static auto& folders = *new std::vector<std::string>;
  return folders;
}

/// The devices of one GPU backend.
class Family {
 public:
  explicit Family(const char* why_none) : why_none_(why_none) {}
  Family(const char* name, const char* needs) {
    const KeepSignals program_signals;
    const std::string file = fmt::format("libplait_{}.so", name);
    plugin_ = static_cast<const Plugin*>(open_plugin(file, RTLD_NOW | RTLD_LOCAL, "plait_plugin"));
    if (plugin_ == nullptr) {
      why_none_ = fmt::format("{}; it needs {}, and plait built where that is installed", dlerror(), needs);
    } else if (plugin_->version != kPluginVersion) {
      why_none_ = fmt::format("{} has interface version {}, and this library needs {}; build them together", file,
                              plugin_->version, kPluginVersion);
    } else {
      find_devices();
    }
  }

  /// The numbers of those that can be used.
  const std::vector<int>& usable() const { return usable_; }
  bool is_gpu(int index) const { return found_[index].is_gpu; }
  const std::string& why_none() const { return why_none_; }

  Backend& open(Device device);
  std::atomic<Backend*>& slot_of(int index) { return backends_[index]; }
  /// Of a device that is open.
  MemoryMeter& meter(int index) const { return *meters_[index]; }

  void empty_caches() const {
    for (Backend* backend : backends_)
      if (backend != nullptr) backend->empty_cache();
  }

 private:
  static constexpr std::size_t kMostDevices = 64;

  void find_devices() {
    try {
      found_ = plugin_->find_devices(package_folders());
    } catch (const Error& error) {
      why_none_ = error.what();
      return;
    }
    found_.resize(std::min(found_.size(), kMostDevices));
    for (int index = 0; index < std::ssize(found_); ++index)
      if (found_[index].why_unusable.empty()) usable_.push_back(index);
    if (usable_.empty()) why_none_ = found_[0].why_unusable;
  }

  const Plugin* plugin_ = nullptr;
  std::vector<FoundDevice> found_;
  std::vector<int> usable_;
  std::string why_none_;
  std::mutex opening_;
  std::array<std::atomic<Backend*>, kMostDevices> backends_{};
  std::array<MemoryMeter*, kMostDevices> meters_{};
};

/// Which process loaded a GPU backend, or began to. A fork copies a driver's locks but not its threads, so a child that
/// called it would hang.
enum class Loader : std::uint8_t { none, this_process, parent };

std::atomic<Loader>& loader_of(DeviceType type) {
  static std::atomic<Loader> of_cuda = Loader::none, of_opencl = Loader::none;
  return type == DeviceType::cuda ? of_cuda : of_opencl;
}

void disown_drivers() {
  for (const DeviceType type : {DeviceType::cuda, DeviceType::opencl})
    if (loader_of(type) == Loader::this_process) loader_of(type) = Loader::parent;
}

[[maybe_unused]] const int disowns_drivers_in_a_child = pthread_atfork(nullptr, nullptr, disown_drivers);

// Like the backends, no Family is destroyed, so that tensors with static lifetime can be freed at exit.
Family* const inherited_family = new Family(
    "this process was forked after its parent had looked for such devices; fork before that, or start a new process");

Family& family(DeviceType type) {
  if (loader_of(type) == Loader::parent) return *inherited_family;
  if (loader_of(type) == Loader::none) loader_of(type) = Loader::this_process;
  if (type == DeviceType::cuda) {
    static auto* const cuda = new Family("cuda", "an NVIDIA driver and the CUDA toolkit");
    return *cuda;
  }
  static auto* const opencl = new Family("opencl", "an OpenCL driver and CLBlast");
  return *opencl;
}

Backend& Family::open(Device device) {
  const int index = device.index();
  if (usable_.empty()) fail<DeviceError>("{} is not available: {}", device, why_none_);
  if (index < 0 || index >= std::ssize(found_))
    fail<DeviceError>("there is no {}: the last is number {}", device, found_.size() - 1);
  if (!found_[index].why_unusable.empty())
    fail<DeviceError>("{} is not available, but {} is: {}", device, Device(device.type(), usable_[0]),
                      found_[index].why_unusable);
  std::atomic<Backend*>& slot = backends_[index];
  if (slot.load(std::memory_order_acquire) == nullptr) {
    const std::lock_guard lock(opening_);
    const KeepSignals program_signals;
    if (slot == nullptr) {
      Backend* backend = plugin_->open(index);
      meters_[index] = &plugin_->meter_of(*backend);
      slot = backend;
    }
  }
  return *slot;
}

Device best_gpu() {
  if (cuda::is_available()) return Device(DeviceType::cuda, family(DeviceType::cuda).usable()[0]);
  const Family& opencl = family(DeviceType::opencl);
  if (opencl.usable().empty())
    fail<DeviceError>("there is no GPU. CUDA: {}. OpenCL: {}", family(DeviceType::cuda).why_none(), opencl.why_none());
  for (const int index : opencl.usable())
    if (opencl.is_gpu(index)) return Device(DeviceType::opencl, index);
  return Device(DeviceType::opencl, opencl.usable()[0]);
}

Device parse_device(std::string_view name) {
  if (name == "cpu" || name == "cpu:0") return {};
  if (name == "meta" || name == "meta:0") return Device(DeviceType::meta);
  if (name == "gpu") return best_gpu();
  const std::string_view kind = name.substr(0, name.find(':'));
  if (kind == "metal" || kind == "mps") fail<DeviceError>(R"(there is no Metal backend yet; use "opencl")");
  int index = 0;
  bool valid = kind == "cuda" || kind == "opencl";
  if (kind != name) {
    const std::string_view digits = name.substr(kind.size() + 1);
    std::from_chars(digits.data(), digits.data() + digits.size(), index);
    valid = valid && index >= 0 && digits == std::to_string(index);
  }
  if (!valid)
    fail<DeviceError>(R"("{}" is not a device; expected "cpu", "gpu", "meta", "cuda[:N]" or "opencl[:N]")",
                      excerpt(name));
  return Device(kind == "cuda" ? DeviceType::cuda : DeviceType::opencl, index);
}

constinit std::atomic<Backend*> cpu_substitute = nullptr;

bool is_inherited(Device device) {
  return !device.is_cpu() && !device.is_meta() && loader_of(device.type()) == Loader::parent;
}

}  // namespace

Backend& backend_of(Device device) {
  if (device == Device()) {
    Backend* const substitute = cpu_substitute.load(std::memory_order_acquire);
    return substitute != nullptr ? *substitute : cpu::backend();
  }
  if (device.is_cpu()) fail<DeviceError>("there is no CPU device number {}", device.index());
  if (device == Device(DeviceType::meta)) return meta_backend();
  if (device.is_meta()) fail<DeviceError>("there is no meta device number {}", device.index());
  if (device.type() > DeviceType::meta) fail<DeviceError>("{} is not a device", device);
  return family(device.type()).open(device);
}

Backend& replace_backend(Device device, Backend& backend) {
  if (device.is_meta()) fail<DeviceError>("the backend of the meta device cannot be replaced");
  Backend& before = backend_of(device);
  (device.is_cpu() ? cpu_substitute : family(device.type()).slot_of(device.index())) = &backend;
  return before;
}

MemoryMeter& meter_of(Device device) {
  backend_of(device);
  static constinit MemoryMeter of_no_memory;
  if (device.is_meta()) return of_no_memory;
  return device.is_cpu() ? host_meter : family(device.type()).meter(device.index());
}

void release_on(Device device, void* memory, std::size_t bytes) noexcept {
  if (!is_inherited(device)) backend_of(device).release(memory, bytes);
}

void end_sharing_on(Device device, void* memory, bool waits) noexcept {
  if (is_inherited(device)) return;
  if (waits) backend_of(device).wait_for_all_streams();
  backend_of(device).end_sharing(memory);
}

void set_package_folders(std::vector<std::string> folders) { package_folders() = std::move(folders); }

Backend& backend_for(Device device, double elements) {
  if (device.is_meta()) return backend_of(device);
  // Any call to a GPU may have to compile a kernel or wait for earlier ones.
  if (elements >= kSmallElements || !device.is_cpu()) detail::announce_long_work();
  return backend_of(device);
}

Device::Device(std::string_view name) : Device(parse_device(name)) {}

std::vector<Device> devices() {
  std::vector<Device> all{Device()};
  for (const DeviceType type : {DeviceType::cuda, DeviceType::opencl})
    for (const int index : family(type).usable()) all.emplace_back(type, index);
  return all;
}

std::string device_name(Device device) { return backend_of(device).name(); }
void synchronize(Device device) { backend_for(device, 0).synchronize(); }
bool cuda::is_available() { return !family(DeviceType::cuda).usable().empty(); }

void empty_cache() {
  for (const DeviceType type : {DeviceType::cpu, DeviceType::cuda, DeviceType::opencl}) settle_pending_work(type);
  release_kept_blocks();
  cpu::backend().empty_cache();
  for (const DeviceType type : {DeviceType::cuda, DeviceType::opencl})
    if (loader_of(type) == Loader::this_process) family(type).empty_caches();
}

}  // namespace plait
