#pragma once

// All of plait::nn::functional.

#include <plait/nn/activation.hpp>
#include <plait/nn/attention.hpp>
#include <plait/nn/convolution.hpp>
#include <plait/nn/dropout.hpp>
#include <plait/nn/linear.hpp>
#include <plait/nn/loss.hpp>
#include <plait/nn/margin_loss.hpp>
#include <plait/nn/normalization.hpp>
#include <plait/nn/padding.hpp>
#include <plait/nn/pooling.hpp>
#include <plait/nn/resampling.hpp>
