#pragma once

// The whole library.

#include <plait/amp.hpp>
#include <plait/anomaly.hpp>
#include <plait/autograd.hpp>
#include <plait/checkpoint.hpp>
#include <plait/data.hpp>
#include <plait/differentiation.hpp>
#include <plait/distributed.hpp>
#include <plait/distributions.hpp>
#include <plait/dlpack.hpp>
#include <plait/factories.hpp>
#include <plait/files.hpp>
#include <plait/forward_ad.hpp>
#include <plait/func.hpp>
#include <plait/indexing.hpp>
#include <plait/memory.hpp>
#include <plait/nn.hpp>
#include <plait/operators.hpp>
#include <plait/optim.hpp>
#include <plait/printing.hpp>
#include <plait/profiler.hpp>
#include <plait/quantization.hpp>
#include <plait/runtime.hpp>
#include <plait/saved_tensors.hpp>
#include <plait/tensor.hpp>
