#include "backends/meta.hpp"

#include "core/fail.hpp"

namespace plait {
namespace {

class MetaBackend final : public Backend {
 public:
  std::string name() const override { return "no hardware"; }

  // Null would say that a storage is not filled yet.
  void* allocate(std::size_t) override { return this; }
  void release(void*, std::size_t) noexcept override {}
  void empty_cache() override {}

  void upload(void*, std::size_t, const void*, std::size_t) override {}
  void download(void*, void*, std::size_t, std::size_t) override {
    fail<DeviceError>(
        "a tensor on the meta device has no values, so it cannot be read, copied to another device or decide a shape; "
        "give a module memory with to_empty(), or with load_state_dict and assign");
  }

  void run(Program&) override {}
  void matmul(Product&) override {}
  void gather(Selection&) override {}
  void scatter(Selection&, Combine) override {}
  void scan(const Scan&) override {}
  void sort(const Sort&) override {}
  void synchronize() override {}
};

}  // namespace

Backend& meta_backend() {
  static auto* const backend = new MetaBackend;
  return *backend;
}

}  // namespace plait
