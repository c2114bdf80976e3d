plait_add_front(plait_ops
  arithmetic.cpp
  blend.cpp
  contraction.cpp
  creation.cpp
  difference.cpp
  distance.cpp
  draws.cpp
  einsum.cpp
  fold.cpp
  forms.cpp
  generator.cpp
  histogram.cpp
  indexing.cpp
  inverse_erf.cpp
  join.cpp
  logic.cpp
  picks.cpp
  product.cpp
  random.cpp
  reduction.cpp
  search.cpp
  selection.cpp
  softmax.cpp
  statistics.cpp
  unary.cpp
  unique.cpp)

# A declaration rebuilds the translation unit of its family. forms.cpp, which alone sees every method, is in none.
set_target_properties(plait_ops PROPERTIES UNITY_BUILD_MODE GROUP)
get_target_property(sources plait_ops SOURCES)
list(REMOVE_ITEM sources forms.cpp)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP others)
set_source_files_properties(arithmetic.cpp blend.cpp logic.cpp inverse_erf.cpp statistics.cpp unary.cpp
                            PROPERTIES UNITY_GROUP elementwise)
set_source_files_properties(draws.cpp random.cpp PROPERTIES UNITY_GROUP random)
set_source_files_properties(contraction.cpp distance.cpp einsum.cpp product.cpp
                            PROPERTIES UNITY_GROUP products)

plait_add_rare(plait_pointwise
  pointwise/bessel.cpp
  pointwise/composed.cpp
  pointwise/floating.cpp
  pointwise/gamma.cpp
  pointwise/incomplete_gamma.cpp
  pointwise/piecewise.cpp
  pointwise/transcendental.cpp)

plait_add_rare(plait_criteria
  functional/likelihood_loss.cpp
  functional/linear_loss.cpp
  functional/margin_loss.cpp
  functional/pair_distance.cpp
  functional/rectifiers.cpp
  functional/softmax_variants.cpp)
plait_add_rare(plait_rearrangements arrangement.cpp scatter.cpp structured.cpp view_copies.cpp)
plait_add_rare(plait_statistics
  binning.cpp
  calculus.cpp
  matrices.cpp
  moments.cpp
  order_statistics.cpp
  running.cpp)
plait_add_rare(plait_segments functional/grouped_product.cpp hash.cpp segments.cpp windows.cpp)
plait_add_rare(plait_sequence_functional functional/ctc.cpp functional/embedding_bag.cpp)

plait_add_front(plait_functional
  functional/activation.cpp
  functional/attention.cpp
  functional/class_loss.cpp
  functional/direction.cpp
  functional/elementwise_loss.cpp
  functional/embedding.cpp
  functional/linear.cpp
  functional/padding.cpp
  functional/places.cpp)

plait_add_rare(plait_image_functional
  functional/convolution.cpp
  functional/dropout.cpp
  functional/normalization.cpp
  functional/pooling.cpp
  functional/uneven_pooling.cpp)

plait_add_rare(plait_resampling
  functional/interpolation.cpp
  functional/rearranging.cpp
  functional/sampling.cpp)
