// No kernel language has `erfinv`, so it is composed.

#include <numbers>

#include <plait/ops/elementwise.hpp>

#include "primitives/arithmetic/replayed.hpp"
#include "primitives/common.hpp"

namespace plait {
namespace {

/// A quotient of polynomials in `x - origin`. Coefficients rise in degree, and the denominator's last, 1, is left out.
template <int kDegree>
struct Rational {
  Tensor at(In x) const {
    const Tensor u = x - origin;
    Tensor above = u * numerator[kDegree] + numerator[kDegree - 1];
    Tensor below = u + denominator[kDegree - 1];
    for (int k = kDegree - 2; k >= 0; --k) {
      above = above * u + numerator[k];
      below = below * u + denominator[k];
    }
    return above / below;
  }

  double origin;
  double numerator[kDegree + 1];
  double denominator[kDegree];
};

// Minimax fits for `inverse_erf`, weighted by its relative error: one for float32, and two pieces for float64.
// The tail begins at its origin. The middle's is inside its range, where its terms cancel least.
constexpr Rational<6> kSingleCorrection{
    1,
    {-31.224194, -135.32603, 120.46438, -74.58434, 18.244371, -4.1005487, 0.11757293},
    {274.44272, -103.42982, 99.489296, 0.68683577, 8.507352, 1.9614381}};
constexpr Rational<10> kMiddleCorrection{
    2,
    {-8585.038979831394, -4885.442951708111, -4868.419974610859, -4807.947808961948, -774.8172672326194,
     -1310.400483853466, -98.06017092879432, -86.93990316650505, -21.253561011550424, 1.5972542458010148,
     -0.454109023520795},
    {22804.772716373063, 10949.365134010288, 21034.13821259925, 9235.90048698509, 6962.175668554188, 2728.770576709158,
     1022.0883871476868, 319.59760735208323, 64.3696441603218, 10.961610281763683}};
constexpr Rational<11> kTailCorrection{
    2.75,
    {-17838.244526007336, -14598.625514990223, -16872.65799053454, -9887.281884262276, -5646.885762452057,
     -2775.374938531077, -919.4991144980664, -383.88629020773976, -76.59024825121504, -23.664063708786372,
     -2.477369082356451, -0.007305644841055006},
    {50492.60525808526, 49720.9109452094, 56750.63789274798, 34891.47491908234, 22383.351564636163, 9953.449893519695,
     4338.505054410693, 1437.910949676552, 437.96423083165865, 98.42634018137224, 19.74970541827354}};

/// Of float32 or float64.
Tensor inverse_erf(In y) {
  // The result over y is `root` plus a small correction, so the correction's own errors count for little.
  const Tensor size = abs(y);
  const Tensor root = sqrt(1 - log((1 - size) * (1 + size)));
  const auto correction = [&] {
    if (y.dtype() == float32) return kSingleCorrection.at(root);
    return where(root < kTailCorrection.origin, kMiddleCorrection.at(root), kTailCorrection.at(root));
  };
  return y * where(size == 1, kInfinity, root + correction());
}

}  // namespace

Tensor erfinv(In x) {
  if (is_autocasting()) return autocast(kSingleOnGpu, erfinv, x);
  const DType dtype = real_type(x.dtype());
  const auto value = [&] { return replayed(inverse_erf, x.to(working_type(dtype))).to(dtype); };
  Tensor y = unrecorded([&] { return dtype == float64 ? in_one_pass(value) : value(); });
  const auto rule = [](In g, In y) { return g * (0.5 / std::numbers::inv_sqrtpi) * exp(y * y); };
  record_elementwise("erfinv", y, wrt(x, rule, y));
  return y;
}

}  // namespace plait
