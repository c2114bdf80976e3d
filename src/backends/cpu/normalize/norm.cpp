#include <cmath>

#include "backends/cpu/normalize/pieces.hpp"
#include "backends/cpu/normalize/sets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/normalize/norm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/normalize/rows-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <class D>
HWY_INLINE hn::Vec<D> deviations(D d, const float* x, float mean) {
  return hn::Sub(hn::LoadU(d, x), hn::Set(d, mean));
}

/// The mean of a few elements, measured from the first so that it is exact for constant data.
HWY_INLINE float guess_mean(const float* x, int64_t available) {
  const int64_t count = std::min<int64_t>(available, 32);
  const double sum = sum_of(count, [x](auto d, int64_t i) HWY_ATTR { return deviations(d, x + i, x[0]); });
  const float guess = x[0] + static_cast<float>(sum) / static_cast<float>(count);
  return std::isfinite(guess) ? guess : x[0];
}

/// The means of the deviations from `pivot` and of their squares.
HWY_NOINLINE Pair<double> moments_about(float pivot, const Sets& sets, const float* x) {
  const int64_t runs = sets.is_batch ? sets.runs : 1, length = sets.is_batch ? sets.step : sets.size;
  Pair<double> totals{0, 0};
  for (int64_t run = 0; run < runs; ++run, x += sets.stride) {
    const auto [sum, squares] = sum_pairs(length, [=](auto d, int64_t i) HWY_ATTR {
      const auto deviation = deviations(d, x + i, pivot);
      return Pair{deviation, hn::Mul(deviation, deviation)};
    });
    totals = {totals.first + sum, totals.second + squares};
  }
  return {totals.first * sets.share, totals.second * sets.share};
}

/// The mean, and the variance about that mean as it is rounded.
HWY_INLINE Pair<float> measure(float pivot, const Sets& sets, const float* x) {
  Pair<double> moments = moments_about(pivot, sets, x);
  // One pass is enough unless the variance would be a small difference.
  if (2 * moments.first * moments.first > moments.second) {
    pivot = static_cast<float>(pivot + moments.first);
    moments = moments_about(pivot, sets, x);
  }
  const auto mean = static_cast<float>(pivot + moments.first);
  const double shift = static_cast<double>(mean) - pivot;
  return {mean, static_cast<float>(std::max(moments.second - shift * (2 * moments.first - shift), 0.))};
}

HWY_INLINE void standardize_row(const float* x, int64_t count, float mean, float factor, const float* weight,
                                const float* bias, float* out) {
  cover(count, [=](auto d, int64_t i) HWY_ATTR {
    auto y = hn::Mul(deviations(d, x + i, mean), hn::Set(d, factor));
    if (weight != nullptr) y = hn::Mul(y, hn::LoadU(d, weight + i));
    hn::StoreU(bias != nullptr ? hn::Add(y, hn::LoadU(d, bias + i)) : y, d, out + i);
  });
}

HWY_INLINE void standardize_run(const float* x, int64_t count, float mean, float factor, float weight, float bias,
                                float* out) {
  cover(count, [=](auto d, int64_t i) HWY_ATTR {
    const auto y = hn::Mul(deviations(d, x + i, mean), hn::Set(d, factor));
    hn::StoreU(hn::MulAdd(y, hn::Set(d, weight), hn::Set(d, bias)), d, out + i);
  });
}

template <class T>
HWY_INLINE T* offset_or_null(T* values, int64_t offset) {
  return values == nullptr ? nullptr : values + offset;
}

/// What one set's gradient is made from.
struct Slope {
  float mean, factor;
  /// The parts of the weighted gradient that are constant, and that are in proportion to the deviations.
  float level, along;

  /// `sums` are of the weighted gradient, and of its product with the deviations.
  HWY_INLINE Slope(const Norm& p, const Sets& sets, float mean, float factor, Pair<double> sums)
      : mean(mean),
        factor(factor),
        level(p.centres ? static_cast<float>(sums.first * sets.share) : 0),
        along(static_cast<float>(sums.second * sets.share) * factor * factor) {}
  Slope() = default;

  template <class D>
  HWY_INLINE hn::Vec<D> at(D d, const float* x, hn::Vec<D> weighted) const {
    const auto rest = hn::NegMulAdd(deviations(d, x, mean), hn::Set(d, along), hn::Sub(weighted, hn::Set(d, level)));
    return hn::Mul(rest, hn::Set(d, factor));
  }
};

template <class D>
HWY_INLINE hn::Vec<D> weighted(D d, const float* gradient, const float* weight, int64_t i) {
  return weight != nullptr ? hn::Mul(hn::LoadU(d, gradient + i), hn::LoadU(d, weight + i)) : hn::LoadU(d, gradient + i);
}

}  // namespace

void normalize_sets(const Norm& p, const SetPiece& piece, const float* weight, const float* bias,
                    const NormStatistics* kept) {
  const Sets sets(p, piece.stride);
  const int64_t begin = piece.begin, end = piece.end;
  const float* const x = piece.first;
  float* const out = piece.out;
  const int64_t together = rows_at_once(sets.size);
  float means[kMostRows], variances[kMostRows], factors[kMostRows];
  for (int64_t first = begin; first < end; first += together) {
    const int64_t count = std::min(together, end - first);
    for (int64_t s = 0; s < count; ++s)
      means[s] = p.centres ? guess_mean(x + (first - begin + s) * sets.step, sets.step) : 0;
    for (int64_t s = 0; s < count; ++s) {
      const float* const set = x + (first - begin + s) * sets.step;
      const Pair<float> measured = p.centres ? measure(means[s], sets, set)
                                             : Pair<float>{0, static_cast<float>(moments_about(0, sets, set).second)};
      means[s] = measured.first;
      variances[s] = measured.second;
    }
    for (int64_t s = 0; s < count; ++s) factors[s] = 1 / std::sqrt(variances[s] + static_cast<float>(p.eps));
    if (kept != nullptr) {
      std::copy_n(means, count, kept->mean + first);
      std::copy_n(variances, count, kept->variance + first);
      std::copy_n(factors, count, kept->factor + first);
    }
    for (int64_t s = 0; s < count; ++s) {
      int64_t channel = sets.first_channel(first + s), place = (first - begin + s) * sets.step;
      if (sets.by_element) {
        standardize_row(x + place, sets.size, means[s], factors[s], offset_or_null(weight, channel),
                        offset_or_null(bias, channel), out + place);
        continue;
      }
      for (int64_t run = 0; run < sets.runs; ++run, place += sets.stride, channel += !sets.is_batch) {
        standardize_run(x + place, p.places, means[s], factors[s], weight != nullptr ? weight[channel] : 1,
                        bias != nullptr ? bias[channel] : 0, out + place);
      }
    }
  }
}

/// Where the parameters vary along each set. The piece holds the input and the gradient.
void differentiate_rows(const Norm& p, const SetPiece& piece, const float* all_weights, const float* means,
                        const float* factors, const NormGradients& results) {
  const Sets sets(p, piece.stride);
  const int64_t length = sets.size, together = rows_at_once(length), part_sets = p.samples_in_part() * p.groups;
  Slope slopes[kMostRows];
  for (int64_t part = piece.begin / part_sets; part * part_sets < piece.end; ++part) {
    float* const of_weights = offset_or_null(results.weight, part * p.channels);
    float* const of_biases = offset_or_null(results.bias, part * p.channels);
    for (float* const sums : {of_weights, of_biases})
      if (sums != nullptr && part * part_sets >= piece.begin) std::fill_n(sums, p.channels, 0);
    const int64_t last = std::min((part + 1) * part_sets, piece.end);
    for (int64_t first = std::max(part * part_sets, piece.begin); first < last; first += together) {
      const int64_t stop = std::min(first + together, last);
      for (int64_t s = first; s < stop && piece.out != nullptr; ++s) {
        const int64_t place = (s - piece.begin) * length;
        const float *const x = piece.first + place, *const g = piece.second + place;
        const float* const weight = offset_or_null(all_weights, sets.first_channel(s));
        const Pair<double> sums = sum_pairs(length, [=, mean = means[s]](auto d, int64_t i) HWY_ATTR {
          const auto given = weighted(d, g, weight, i);
          return Pair{given, hn::Mul(given, deviations(d, x + i, mean))};
        });
        slopes[s - first] = Slope(p, sets, means[s], factors[s], sums);
      }
      for (int64_t s = first; s < stop; ++s) {
        const int64_t channel = sets.first_channel(s), place = (s - piece.begin) * length;
        const float *const x = piece.first + place, *const g = piece.second + place;
        if (piece.out != nullptr) {
          cover(length, [x, g, slope = slopes[s - first], weight = offset_or_null(all_weights, channel),
                         out = piece.out + place](auto d, int64_t i)
                            HWY_ATTR { hn::StoreU(slope.at(d, x + i, weighted(d, g, weight, i)), d, out + i); });
        }
        const float mean = means[s], factor = factors[s];
        if (of_weights != nullptr) {
          PLAIT_INDEPENDENT
          for (int64_t i = 0; i < length; ++i) of_weights[channel + i] += g[i] * (x[i] - mean) * factor;
        }
        if (of_biases != nullptr) {
          PLAIT_INDEPENDENT
          for (int64_t i = 0; i < length; ++i) of_biases[channel + i] += g[i];
        }
      }
    }
  }
}

/// The same, where each run has one channel.
void differentiate_runs(const Norm& p, const SetPiece& piece, const float* weights, const float* means,
                        const float* factors, const NormGradients& results) {
  const Sets sets(p, piece.stride);
  const float *const all_x = piece.first, *const all_g = piece.second;
  for (int64_t s = piece.begin; s < piece.end; ++s) {
    const float mean = means[s], factor = factors[s];
    const auto weight_of = [&, first = sets.first_channel(s)](int64_t run) {
      return weights == nullptr ? 1 : weights[sets.is_batch ? first : first + run];
    };
    Pair<double> whole{0, 0}, own{0, 0};
    for (int64_t run = 0; run < sets.runs; ++run) {
      const int64_t place = (s - piece.begin) * sets.step + run * sets.stride;
      const auto [sum, aligned] =
          sum_pairs(p.places, [x = all_x + place, g = all_g + place, mean](auto d, int64_t i) HWY_ATTR {
            return Pair{hn::LoadU(d, g + i), hn::Mul(hn::LoadU(d, g + i), deviations(d, x + i, mean))};
          });
      own = {own.first + sum, own.second + aligned};
      if (sets.is_batch && run + 1 < sets.runs) continue;
      const int64_t slot = sets.is_batch ? s : s * sets.runs + run;
      if (results.weight != nullptr) results.weight[slot] = static_cast<float>(own.second) * factor;
      if (results.bias != nullptr) results.bias[slot] = static_cast<float>(own.first);
      whole = {whole.first + own.first * weight_of(run), whole.second + own.second * weight_of(run)};
      own = {0, 0};
    }
    const Slope slope(p, sets, mean, factor, whole);
    for (int64_t run = 0; run < sets.runs && piece.out != nullptr; ++run) {
      const int64_t place = (s - piece.begin) * sets.step + run * sets.stride;
      cover(p.places, [slope, x = all_x + place, g = all_g + place, out = piece.out + place, weight = weight_of(run)](
                          auto d, int64_t i) HWY_ATTR {
        hn::StoreU(slope.at(d, x + i, hn::Mul(hn::LoadU(d, g + i), hn::Set(d, weight))), d, out + i);
      });
    }
  }
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu {
namespace {

SetLayout layout_of(const Norm& p) {
  const int64_t sample = p.channels * p.places;
  return p.groups == 0 ? SetLayout{p.channels, p.places, p.samples, sample}
                       : SetLayout{p.statistics(), sample / p.groups};
}

bool suits_norm(const ir::NormSets& sets, const ir::Operand& x) {
  const int64_t count = x.numel();
  // The kernel would walk down each column, where the composition adds whole rows.
  if (sets.groups == 0 && sets.places == 1 && count > kAlwaysQuicker) return false;
  return suits_rows(x.dtype, count, count / sets.statistics(), sets.centres ? 12 : 32);
}

}  // namespace

HWY_EXPORT(normalize_sets);
HWY_EXPORT(differentiate_rows);
HWY_EXPORT(differentiate_runs);

ir::Kernel offer_norm(const ir::Norm& asked) {
  if (!suits_norm(asked.sets, asked.x)) return {};
  return make_kernel(asked, {kRowMajor, kFloats, kFloats}, [](const ir::Norm& p, ir::Launch& launch) {
    const Norm norm{p.sets};
    NormStatistics kept{};
    if (p.keeps_statistics) kept = {launch.make<float>(1), launch.make<float>(2), launch.make<float>(3)};
    const auto normalize = HWY_DYNAMIC_DISPATCH(normalize_sets);
    for_each_piece({p.x.dtype, p.x.data(), nullptr, launch.make()}, layout_of(norm), 1, [&](const SetPiece& piece) {
      normalize(norm, piece, p.weight.data<float>(), p.bias.data<float>(), p.keeps_statistics ? &kept : nullptr);
    });
  });
}

ir::Kernel offer_norm_gradient(const ir::NormGradient& asked) {
  if (!asked.mean || !suits_norm(asked.sets, asked.x)) return {};
  const ir::Needs needs{kRowMajor, kFloats, kFloats, kFloats, row_major_as(asked.x.dtype)};
  return make_kernel(asked, needs, [](const ir::NormGradient& p, ir::Launch& launch) {
    const Norm norm{p.sets};
    const auto partial_sums = [&](std::size_t i) -> float* {
      if (!p.wanted[i]) return nullptr;
      if (norm.parts() > 1) launch.results[i].shape.insert_at(0, norm.parts());
      return launch.make<float>(i);
    };
    const SetOperands operands{p.x.dtype, p.x.data(), p.gradient.data(), p.wanted[0] ? launch.make() : nullptr};
    const NormGradients results{partial_sums(1), partial_sums(2)};
    const bool by_element = Sets(norm, 0).by_element;
    const auto differentiate =
        by_element ? HWY_DYNAMIC_DISPATCH(differentiate_rows) : HWY_DYNAMIC_DISPATCH(differentiate_runs);
    const int64_t unit = by_element ? norm.samples_in_part() * norm.groups : 1;
    for_each_piece(operands, layout_of(norm), unit, [&](const SetPiece& piece) {
      differentiate(norm, piece, p.weight.data<float>(), p.mean.data<float>(), p.factor.data<float>(), results);
    });
  });
}

}  // namespace plait::cpu
#endif
