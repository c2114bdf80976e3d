#pragma once

#include <cassert>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <plait/errors.hpp>

#include "backends/gpu/arguments.hpp"
#include "backends/gpu/disk_cache.hpp"
#include "backends/gpu/driver.hpp"
#include "backends/gpu/memory_pool.hpp"

namespace plait::gpu {

/// A few bytes that determine a kernel's source, so that a launch can find the kernel without generating it.
class Variant {
 public:
  Variant(const char* name, const Format& format) : name_(name), format_(format) {
    size_ = std::string_view(name).copy(bytes_, sizeof bytes_);
    add('\0', format.wide, format.rank, format.operands, format.lanes);
  }

  /// Each part must fit in a byte.
  template <class... Parts>
  void add(Parts... parts) {
    const char bytes[] = {static_cast<char>(parts)...};
    assert(size_ + sizeof bytes <= sizeof bytes_);
    std::memcpy(bytes_ + size_, bytes, sizeof bytes);
    size_ += sizeof bytes;
  }

  const char* name() const { return name_; }
  const Format& format() const { return format_; }
  std::string_view key() const { return {bytes_, size_}; }

 private:
  const char* name_;
  Format format_;
  std::size_t size_;
  char bytes_[8 * Program::kMostSteps];  // a step takes five, and all the rest less than three for each
};

/// The statements of a kernel, and the definitions of its own that they need.
struct Code {
  std::string body;
  std::string functions = {};
};

struct Kernel {
  Driver::Kernel handle;
  int threads;  // in each block
};

/// Runs kernels on one device, building each on first use. Not for two threads at once.
class Launcher {
 public:
  explicit Launcher(std::unique_ptr<Driver> driver);

  Driver& driver() { return *driver_; }
  MemoryPool& pool() { return pool_; }
  const DeviceFacts& facts() const { return facts_; }
  int64_t kernels_built() const { return static_cast<int64_t>(kernels_.size()); }

  /// If the variant is new, `bind(Arguments&)` declares its arguments, whose values do not matter, and `write()` gives
  /// its Code.
  template <class Bind, class Write>
  Kernel find(const Variant& variant, const Bind& bind, const Write& write) {
    if (const auto found = kernels_.find(variant.key()); found != kernels_.end()) return found->second;
    Arguments::Declarations declarations;
    Arguments arguments(variant.format(), argument_words_, &declarations);
    bind(arguments);
    return kernels_.emplace(variant.key(), build(variant, declarations, spills(arguments), write())).first->second;
  }

  /// `kernel` is that of `variant`. With no blocks nothing runs.
  template <class Bind>
  void launch(const Variant& variant, Kernel kernel, int64_t blocks, const Bind& bind) {
    if (blocks == 0) return;
    Arguments arguments(variant.format(), argument_words_, nullptr);
    bind(arguments);
    enqueue(kernel, blocks, arguments);
  }

  /// For a kernel whose blocks do the same work with any number of threads.
  template <class Bind, class Write>
  void launch_blocks(const Variant& variant, int64_t blocks, const Bind& bind, const Write& write) {
    launch(variant, find(variant, bind, write), blocks, bind);
  }

  /// For a kernel whose threads each work alone. The last block may have some to spare.
  template <class Bind, class Write>
  void launch_threads(const Variant& variant, int64_t threads, const Bind& bind, const Write& write) {
    const Kernel kernel = find(variant, bind, write);
    launch(variant, kernel, divide_up(threads, kernel.threads), bind);
  }

  /// Calls `f`, in which the driver may need memory of its own, and calls it again with the pool emptied if it ran out.
  template <class F>
  auto making_room(const F& f) {
    try {
      return f();
    } catch (const StorageError&) {
      pool_.empty();
      return f();
    }
  }

 private:
  struct KeyHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  bool spills(Arguments& arguments) const;
  Kernel build(const Variant& variant, const Arguments::Declarations& declarations, bool spilled, const Code& code);
  Driver::Kernel load_or_compile(const char* name, const std::string& source);
  void enqueue(Kernel kernel, int64_t blocks, Arguments& arguments);

  std::unique_ptr<Driver> driver_;
  DeviceFacts facts_;
  MemoryPool pool_;
  DiskCache disk_cache_;
  std::vector<std::uint32_t> argument_words_;
  std::unordered_map<std::string, Kernel, KeyHash, std::equal_to<>> kernels_;
};

}  // namespace plait::gpu
