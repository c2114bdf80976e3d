// What with_pytorch.py calls, through ctypes.

#include <plait/plait.hpp>

using namespace plait;

/// `2 * x + 1`, behind enough work that a `stream` which did not wait for it would read too early.
extern "C" PLAIT_API DLManagedTensor* slow_affine(DLManagedTensor* given, void* stream) {
  // Never given back, because that waits for the device and would hide a missing order.
  const Tensor* x = new Tensor(from_dlpack(given));
  const Tensor busy = ones({4096, 4096}, {.device = x->device()});
  for (int i = 0; i < 20; ++i) (void)busy.matmul(busy);
  return to_dlpack(2 * *x + 1, {.stream = stream});
}

extern "C" PLAIT_API void add_in_place(DLManagedTensor* target, DLManagedTensor* source) {
  from_dlpack(target) += from_dlpack(source);
}
