#pragma once

// Gamma, Poisson and binomial draws. An element takes one word of the generator's stream as its key, and expands that
// into as many numbers as it needs, so no draw depends on how many another took.
//
// `Uniforms` gives an element's number `i`, strictly between 0 and 1, as `uniforms(i)`. Its `resolution` is their step.

#include <cstdint>
#include <numbers>
#include <utility>

#include "ir/descriptors/draws.hpp"
#include "ir/lanes.hpp"

namespace plait::ir::lanes {

/// Word `i` of SplitMix64, started from the unsigned `key`.
template <class Word>
Word expand_key(const Word& key, int i) {
  Word word = key + static_cast<std::uint64_t>(i + 1) * std::uint64_t{0x9e3779b97f4a7c15};
  word = (word ^ (word >> 30)) * std::uint64_t{0xbf58476d1ce4e5b9};
  word = (word ^ (word >> 27)) * std::uint64_t{0x94d049bb133111eb};
  return word ^ (word >> 31);
}

/// The first value that `attempt(round)` gives together with true.
template <class Attempt>
auto first_accepted(const Attempt& attempt) {
  // Most attempts succeed, so only invalid parameters reach this.
  constexpr int kMostRounds = 100;
  auto [value, is_done] = attempt(0);
  for (int round = 1; round < kMostRounds && !holds_everywhere(is_done); ++round) {
    const auto [candidate, is_accepted] = attempt(round);
    value = where(is_done, value, candidate);
    is_done = logical_or(is_done, is_accepted);
  }
  return value;
}

/// By Marsaglia and Tsang's method, for a concentration of at least 1. It leaves number 0 unused.
template <class Real, class Uniforms>
Real large_gamma(const Real& concentration, const Uniforms& uniforms) {
  const Real scale = concentration - 1.0 / 3;
  const Real spread = (1.0 / 3) / sqrt(scale);
  return first_accepted([&](int round) {
    const Real normal = sqrt(-2 * log(uniforms(3 * round + 1))) * cos(2 * std::numbers::pi * uniforms(3 * round + 2));
    const Real u = uniforms(3 * round + 3), w = spread * normal, square = normal * normal;
    const auto is_accepted = or_else(u < 1 - 0.0331 * square * square, [&] {
      return log(u) < 0.5 * square + scale * (3 * log1p(w) - w * (3 + w * (3 + w)));
    });
    return std::pair(scale * ((1 + w) * (1 + w) * (1 + w)), logical_and(w > -1, is_accepted));
  });
}

/// A draw for a concentration `a` below 1 is one for `a + 1`, times a uniform number to the power of `1 / a`.
template <class Real, class Uniforms>
Real gamma_draw(const Real& a, const Uniforms& uniforms, bool is_log) {
  const Real large = large_gamma(where(a < 1, a + 1, a), uniforms);
  const Real plain = is_log ? log(large) : large;
  const auto shrunk = [&] {
    const Real exponent = log(uniforms(0)) / a;
    return is_log ? plain + exponent : plain * exp(exponent);
  };
  return choose(a < 1, shrunk, [&] { return Real(plain); });
}

/// Counts with a smaller mean are drawn by inversion, and the rest by rejection.
inline constexpr double kLeastRejectedMean = 10;

/// Walks up from 0, whose probability is `chance`. That of `k + 1` is `growth(k) / (k + 1)` times that of `k`.
template <class Real, class Uniforms, class Growth>
Real count_by_inversion(Real chance, const Uniforms& uniforms, const Growth& growth) {
  Real left = uniforms(0) - chance;
  Real count = left * 0 + 0;  // never -0
  for (int k = 0;; ++k) {
    chance = chance * (growth(k) / (k + 1));
    // The rounded probabilities may add up to less than the uniform number.
    const auto goes_on = logical_and(left > 0, chance > uniforms.resolution);
    if (holds_everywhere(logical_not(goes_on))) return count;
    count = where(goes_on, count + 1, count);
    left = left - chance;
  }
}

/// The logarithm of the Poisson probability of `k`. Stirling's formula lets its large terms cancel before they round.
template <class Real>
Real log_poisson(const Real& k, const Real& mean) {
  const Real z = k + 1, excess = z - mean;
  const Real correction = 1 / (12 * z + 2 / (5 * z + 53 / (42 * z + 1170 / (53 * z + 22999.0 / 429 / z))));
  return excess - k * log1p(excess / mean) - 0.5 * log(2 * std::numbers::pi * z) - correction;
}

/// The hat of Hörmann's transformed rejection with squeeze, in the letters of his papers.
template <class Real>
struct Hat {
  Real a, b, c, squeeze, height;
};

/// `log_chance(k)` is on the scale of the hat, and is NaN or minus infinity for a count that is too large.
template <class Real, class Uniforms, class LogChance>
Real count_by_rejection(const Hat<Real>& hat, const Uniforms& uniforms, const LogChance& log_chance) {
  return first_accepted([&](int round) {
    const Real u = uniforms(2 * round) - 0.5, v = uniforms(2 * round + 1), margin = 0.5 - abs(u);
    const Real k = floor((2 * hat.a / margin + hat.b) * u + hat.c);
    const auto is_accepted = or_else(logical_and(margin >= 0.07, v <= hat.squeeze), [&] {
      return log(v * hat.height / (hat.a / (margin * margin) + hat.b)) <= log_chance(k);
    });
    return std::pair(k, logical_and(k >= 0, is_accepted));
  });
}

template <class Real, class Uniforms>
Real poisson_draw(const Real& rate, const Uniforms& uniforms) {
  const auto is_small = rate < kLeastRejectedMean;
  const auto by_inversion = [&] {
    const Real mean = where(is_small, rate, 0);
    return count_by_inversion(exp(-mean), uniforms, [&](int) { return Real(mean); });
  };
  const auto by_rejection = [&] {
    const Real mean = where(is_small, kLeastRejectedMean, rate), b = 0.931 + 2.53 * sqrt(mean);
    const Hat<Real> hat{0.02483 * b - 0.059, b, mean + 0.43, 0.9277 - 3.6224 / (b - 2), 1.1239 + 1.1328 / (b - 3.4)};
    return count_by_rejection(hat, uniforms, [&](const Real& k) { return log_poisson(k, mean); });
  };
  return choose(is_small, by_inversion, by_rejection);
}

template <class Real, class Uniforms>
Real binomial_draw(const Real& trials, const Real& probability, const Uniforms& uniforms) {
  // The rarer outcome is counted.
  const Real rare = where(probability > 0.5, 1 - probability, probability);
  const auto is_small = trials * rare < kLeastRejectedMean;
  const auto by_inversion = [&] {
    const Real n = where(is_small, trials, 0), odds = rare / (1 - rare);
    return count_by_inversion(exp(n * log1p(-rare)), uniforms, [&](int k) { return (n - k) * odds; });
  };
  const auto by_rejection = [&] {
    const Real n = where(is_small, 2 * kLeastRejectedMean, trials), p = where(is_small, 0.5, rare), mean = n * p;
    const Real deviation = sqrt(mean * (1 - p)), b = 1.15 + 2.53 * deviation;
    const Hat<Real> hat{0.0248 * b + 0.01 * p - 0.0873, b, mean + 0.5, 0.92 - 4.2 / b, (2.83 + 5.1 / b) * deviation};
    // The two outcomes are Poisson counts whose total is given.
    const auto log_weight = [&](const Real& k) { return log_poisson(k, mean) + log_poisson(n - k, n - mean); };
    return count_by_rejection(hat, uniforms,
                              [&](const Real& k) { return log_weight(k) - log_weight(floor(mean + p)); });
  };
  const Real count = choose(is_small, by_inversion, by_rejection);
  return where(probability > 0.5, trials - count, count);
}

template <class Real, class Uniforms>
Real draw(Law law, const Real& first, const Real& second, const Uniforms& uniforms) {
  if (law == Law::poisson) return poisson_draw(first, uniforms);
  if (law == Law::binomial) return binomial_draw(first, second, uniforms);
  return gamma_draw(first, uniforms, law == Law::log_gamma);
}

}  // namespace plait::ir::lanes
