#pragma once

#include <functional>

#include "backends/registry.hpp"
#include "ir/kernel.hpp"

namespace plait::test {

/// While it lives, it stands in for a device's backend. It passes everything on to that one, but for the requests for
/// kernels, which go to `answer`.
class WrappedBackend final : public Backend {
 public:
  using Answer = std::function<ir::Kernel(const ir::Request& request, Backend& inner)>;

  WrappedBackend(Device device, Answer answer)
      : device_(device), answer_(std::move(answer)), inner_(replace_backend(device, *this)) {}
  WrappedBackend(const WrappedBackend&) = delete;
  WrappedBackend& operator=(const WrappedBackend&) = delete;
  ~WrappedBackend() override { replace_backend(device_, inner_); }

  ir::Kernel kernel_for(const ir::Request& request) override { return answer_(request, counted()); }

  /// How often it has been asked to compute something.
  int calls() const { return calls_; }

  std::string name() const override { return inner_.name(); }
  bool supports(DType dtype) const override { return inner_.supports(dtype); }
  void* allocate(std::size_t bytes) override { return inner_.allocate(bytes); }
  void release(void* memory, std::size_t bytes) noexcept override { inner_.release(memory, bytes); }
  void empty_cache() override { inner_.empty_cache(); }
  void upload(void* memory, std::size_t offset, const void* host, std::size_t bytes) override {
    inner_.upload(memory, offset, host, bytes);
  }
  void download(void* host, void* memory, std::size_t offset, std::size_t bytes) override {
    inner_.download(host, memory, offset, bytes);
  }
  void verify(const Access& access, const Shape& shape) override { inner_.verify(access, shape); }
  void run(Program& program) override { counted().run(program); }
  void matmul(Product& product) override { counted().matmul(product); }
  void gather(Selection& selection) override { counted().gather(selection); }
  void scatter(Selection& selection, Combine combine) override { counted().scatter(selection, combine); }
  void scan(const Scan& scan) override { counted().scan(scan); }
  void sort(const Sort& sort) override { counted().sort(sort); }
  void synchronize() override { inner_.synchronize(); }

 private:
  Backend& counted() {
    ++calls_;
    return inner_;
  }

  int calls_ = 0;
  Device device_;
  Answer answer_;
  Backend& inner_;
};

}  // namespace plait::test
