plait_add_front(plait_ops
  arithmetic.cpp
  blend.cpp
  contraction.cpp
  creation.cpp
  difference.cpp
  distance.cpp
  einsum.cpp
  fold.cpp
  forms.cpp
  generator.cpp
  histogram.cpp
  indexing.cpp
  join.cpp
  logic.cpp
  product.cpp
  random.cpp
  reduction.cpp
  scan.cpp
  search.cpp
  selection.cpp
  softmax.cpp
  sort.cpp
  special.cpp
  statistics.cpp
  unary.cpp
  unique.cpp)

# It alone sees every method of Tensor.
set_source_files_properties(forms.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

plait_add_front(plait_functional
  functional/activation.cpp
  functional/attention.cpp
  functional/class_loss.cpp
  functional/convolution.cpp
  functional/direction.cpp
  functional/dropout.cpp
  functional/elementwise_loss.cpp
  functional/embedding.cpp
  functional/interpolation.cpp
  functional/linear.cpp
  functional/normalization.cpp
  functional/one_hot.cpp
  functional/padding.cpp
  functional/places.cpp
  functional/pooling.cpp)
