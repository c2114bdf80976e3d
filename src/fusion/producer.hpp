#pragma once

// Products and convolutions as pending work, and the private order of their results.
//
// A convolution's kernel stores each pixel's channels together, in a storage that users never see. What they get is a
// pending row-major copy of that. Kernels that take either order pass the copy by, and anything else computes it.

#include <memory>
#include <span>

#include "array/array.hpp"
#include "ir/kernel.hpp"
#include "runtime/blocks.hpp"

namespace plait::fusion {

/// A kernel that is yet to run.
struct Producer : InBlock {
  virtual ~Producer() = default;
  /// The descriptor for `kernel`, on these inputs.
  virtual ir::Request describe(std::span<const Array* const> inputs) = 0;

  ir::Kernel kernel;
  /// What it is worth, in elements of other work.
  double elements = 0;
};

/// Whether a kernel's result of `count` elements may be left pending.
bool may_defer(int64_t count, Device device);

/// The pending result of `producer`, which has the strides of `planned`. None of `inputs` is null, and all are
/// filled but for a first one that `in_any_order` has left to a feeder.
Array produce(std::unique_ptr<Producer> producer, std::span<const Array* const> inputs, const ir::Result& planned);

/// The elements of `x`, whose dimension 1 lies last in memory and which nobody else holds, as a row-major array that
/// keeps that order for as long as it can.
Array in_private_order(const Array& x);

/// Whether `x` is a whole storage that is to have the private order.
bool prefers_private_order(const Array& x);

/// `x`, or if its storage is to have a private order, the same elements as they lie in that order, which are filled
/// and must not be written. They stay pending if they wait for a kernel that feeds as one of `fed_by`.
Array in_any_order(const Array& x, std::uint8_t fed_by = 0);

/// Computes any product that is pending under `x`, so that its operands can be freed.
void settle_products(const Array& x);

}  // namespace plait::fusion
