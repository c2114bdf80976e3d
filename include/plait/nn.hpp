#pragma once

// All of plait::nn.

#include <plait/functional.hpp>
#include <plait/nn/activation_layers.hpp>
#include <plait/nn/classifiers.hpp>
#include <plait/nn/containers.hpp>
#include <plait/nn/ctc.hpp>
#include <plait/nn/embedding_bag.hpp>
#include <plait/nn/init.hpp>
#include <plait/nn/layers.hpp>
#include <plait/nn/module.hpp>
#include <plait/nn/multihead_attention.hpp>
#include <plait/nn/parallel.hpp>
#include <plait/nn/parametrize.hpp>
#include <plait/nn/quantize.hpp>
#include <plait/nn/recurrent.hpp>
#include <plait/nn/stateless.hpp>
#include <plait/nn/transformer.hpp>
#include <plait/nn/unpooling.hpp>
#include <plait/nn/utils.hpp>
