#pragma once

// Tensors whose axes and memory layout are part of their type; see docs/named-axes.md.
//
// In these headers `AnyNamed` is a `Named` or a `NamedView`, `A...` are whole axes and `Us...` are terms. `extents...`
// has one number, as in `Batch(3)`, for each run-time axis of the result that no operand has, in any order. A result
// has storage of its own, unless it is called a view or no element has to move.
//
// `ElementOf<X>` is the element type of `X`, `V` is an element type without its `std::optional`, and `Int` is
// `std::int64_t`.

#include <plait/named/arithmetic.hpp>
#include <plait/named/callables.hpp>
#include <plait/named/functional.hpp>
#include <plait/named/layers.hpp>
#include <plait/named/reduction.hpp>
#include <plait/named/selection.hpp>
#include <plait/named/shape.hpp>
#include <plait/plait.hpp>
