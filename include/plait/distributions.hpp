#pragma once

// Probability distributions; see docs/distributions.md.

#include <plait/distributions/constraints.hpp>
#include <plait/distributions/distribution.hpp>
#include <plait/distributions/families.hpp>
#include <plait/distributions/transforms.hpp>
#include <plait/distributions/utils.hpp>
