# The time goes into the operations that these call.
plait_add_part(plait_distributions UNITY 0 OPTIONS ${plait_small_code} SOURCES
  compound_distributions.cpp compound_transforms.cpp constraints.cpp discrete.cpp distribution.cpp family.cpp kl.cpp
  multivariate.cpp positive.cpp real.cpp transforms.cpp unit_interval.cpp utils.cpp)
