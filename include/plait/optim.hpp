#pragma once

// Optimisers, with PyTorch's mathematics and defaults; docs/training.md has a training loop.
//
// A step is one pass over each parameter. A half-precision parameter is updated in float32, and has float32 moments.

#include <plait/optim/cycles.hpp>
#include <plait/optim/lr_scheduler.hpp>
#include <plait/optim/optimizer.hpp>
#include <plait/optim/standard.hpp>
#include <plait/optim/swa_utils.hpp>
#include <plait/optim/variants.hpp>
