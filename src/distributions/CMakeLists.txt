# The time goes into the operations that these call.
plait_add_rare(plait_distributions
  compound_distributions.cpp compound_transforms.cpp constraints.cpp discrete.cpp distribution.cpp family.cpp kl.cpp
  multivariate.cpp positive.cpp real.cpp transforms.cpp unit_interval.cpp utils.cpp)
