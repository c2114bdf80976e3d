#pragma once

// The CPU's answer to each descriptor: a kernel, or none where it lacks the dtype or the twin is quicker. Each is
// defined with its kernel or, where that is slow to compile, in the offers.cpp beside it.

#include "ir/descriptors/alignment.hpp"
#include "ir/descriptors/attention.hpp"
#include "ir/descriptors/class_terms.hpp"
#include "ir/descriptors/convolution.hpp"
#include "ir/descriptors/distance.hpp"
#include "ir/descriptors/draws.hpp"
#include "ir/descriptors/norm.hpp"
#include "ir/descriptors/pad.hpp"
#include "ir/descriptors/pair_functions.hpp"
#include "ir/descriptors/plain.hpp"
#include "ir/descriptors/pool.hpp"
#include "ir/descriptors/product.hpp"
#include "ir/descriptors/quantized.hpp"
#include "ir/descriptors/recurrence.hpp"
#include "ir/descriptors/resize.hpp"
#include "ir/descriptors/rotary.hpp"
#include "ir/descriptors/routing.hpp"
#include "ir/descriptors/sampling.hpp"
#include "ir/descriptors/scan.hpp"
#include "ir/descriptors/scatter.hpp"
#include "ir/descriptors/search.hpp"
#include "ir/descriptors/softmax.hpp"

namespace plait::cpu {

using ir::kAsItLies, ir::kRowMajor, ir::row_major_as;
inline constexpr ir::Need kFloats = row_major_as(float32);

ir::Kernel offer_softmax(const ir::Softmax& asked);
ir::Kernel offer_softmax_gradient(const ir::SoftmaxGradient& asked);
ir::Kernel offer_norm(const ir::Norm& asked);
ir::Kernel offer_norm_gradient(const ir::NormGradient& asked);

ir::Kernel offer_biased_product(const ir::BiasedProduct& asked);
ir::Kernel offer_added_product(const ir::AddedProduct& asked);

ir::Kernel offer_quantized_product(const ir::QuantizedProduct& asked);
ir::Kernel offer_decode_blocks(const ir::DecodeBlocks& asked);
ir::Kernel offer_interleave(const ir::Interleave& asked);
ir::Kernel offer_deinterleave(const ir::Deinterleave& asked);

ir::Kernel offer_rotation(const ir::Rotation& asked);
ir::Kernel offer_attention(const ir::Attention& asked);
ir::Kernel offer_attention_gradient(const ir::AttentionGradient& asked);

ir::Kernel offer_recurrence(const ir::Recurrence& asked);
ir::Kernel offer_recurrence_gradient(const ir::RecurrenceGradient& asked);
ir::Kernel offer_alignment(const ir::Alignment& asked);
ir::Kernel offer_routed_sums(const ir::RoutedSums& asked);
ir::Kernel offer_routed_winners(const ir::RoutedWinners& asked);

ir::Kernel offer_convolution(const ir::Convolution& asked);
ir::Kernel offer_pixel_convolution(const ir::PixelConvolution& asked);
ir::Kernel offer_transposed_convolution(const ir::TransposedConvolution& asked);
ir::Kernel offer_correlation(const ir::Correlation& asked);
ir::Kernel offer_window_maxima(const ir::WindowMaxima& asked);
ir::Kernel offer_window_maxima_gradient(const ir::WindowMaximaGradient& asked);
ir::Kernel offer_window_sums(const ir::WindowSums& asked);
ir::Kernel offer_box_sums(const ir::BoxSums& asked);
ir::Kernel offer_box_argmax(const ir::BoxArgmax& asked);
ir::Kernel offer_extension(const ir::Extension& asked);
ir::Kernel offer_resize(const ir::Resize& asked);
ir::Kernel offer_filter(const ir::Filter& asked);
ir::Kernel offer_grid_sample(const ir::GridSample& asked);
ir::Kernel offer_grid_sample_gradient(const ir::GridSampleGradient& asked);

ir::Kernel offer_count_values(const ir::CountValues& asked);
ir::Kernel offer_repeat_places(const ir::RepeatPlaces& asked);
ir::Kernel offer_search_sorted(const ir::SearchSorted& asked);
ir::Kernel offer_distances(const ir::Distances& asked);
ir::Kernel offer_weighted_gaps(const ir::WeightedGaps& asked);

ir::Kernel offer_mask_places(const ir::MaskPlaces& asked);
ir::Kernel offer_mask_elements(const ir::MaskElements& asked);
ir::Kernel offer_mask_spread(const ir::MaskSpread& asked);
ir::Kernel offer_scatter(const ir::Scatter& asked);
ir::Kernel offer_class_terms(const ir::ClassTerms& asked);

ir::Kernel offer_sort_first(const ir::SortFirst& asked);
ir::Kernel offer_select_rank(const ir::SelectRank& asked);

ir::Kernel offer_product_gradient(const ir::ProductGradient& asked);
ir::Kernel offer_running_extremes(const ir::RunningExtremes& asked);
ir::Kernel offer_running_log_sums(const ir::RunningLogSums& asked);

ir::Kernel offer_gamma_share(const ir::GammaShare& asked);
ir::Kernel offer_common_divisor(const ir::CommonDivisor& asked);

ir::Kernel offer_plain_pool(const ir::PlainPool& asked);
ir::Kernel offer_margin_losses(const ir::MarginLosses& asked);
ir::Kernel offer_pair_distances(const ir::PairDistances& asked);

ir::Kernel offer_draws(const ir::Draws& asked);
ir::Kernel offer_log_gamma_slope(const ir::LogGammaSlope& asked);

}  // namespace plait::cpu
