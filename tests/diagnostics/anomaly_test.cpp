#include <gtest/gtest.h>

#include <plait/plait.hpp>

namespace plait {
namespace {

std::string error_of_backward(const Tensor& loss) {
  try {
    loss.backward();
  } catch (const AutogradError& error) {
    return error.what();
  }
  return "no error";
}

TEST(Anomaly, NamesTheGradientThatMadeANaN) {
  const autograd::DetectAnomaly mode;
  const Tensor x = zeros({3}).requires_grad_();
  const std::string error = error_of_backward((sqrt(x * 2) * 0).sum());
  EXPECT_TRUE(error.starts_with("backward: sqrt_backward returned nan values")) << error;
  EXPECT_NE(error.find("diagnostics_test"), std::string::npos) << error;
  EXPECT_EQ(error.find("In the forward pass"), std::string::npos) << error;
  EXPECT_FALSE(x.grad().defined());
}

TEST(Anomaly, NamesTheOperationThatMadeTheFirstNaN) {
  for (const std::int64_t size : {3, 20'000}) {
    const autograd::DetectAnomaly mode;
    const Tensor x = full({size}, -1.0).requires_grad_();
    const std::string error = error_of_backward(exp(log(x) + 1).sum());
    EXPECT_NE(error.find("the first NaN was made by log,"), std::string::npos) << error;
  }
}

TEST(Anomaly, IsOffAfterItsScope) {
  {
    const autograd::DetectAnomaly mode(false);
    EXPECT_TRUE(autograd::is_anomaly_enabled());
    EXPECT_EQ(error_of_backward(exp(log(full({3}, -1.0).requires_grad_())).sum()), "no error");
  }
  EXPECT_FALSE(autograd::is_anomaly_enabled());
  EXPECT_TRUE(autograd::is_anomaly_check_nan_enabled());
}

}  // namespace
}  // namespace plait
