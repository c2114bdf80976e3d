plait_add_front(plait_primitives
  batching.cpp
  precision.cpp
  arithmetic/distance.cpp
  arithmetic/elementwise.cpp
  arithmetic/product.cpp
  arithmetic/scan.cpp
  host/elements.cpp
  kernels/call.cpp
  layers/attention.cpp
  layers/dropout.cpp
  layers/norm.cpp
  layers/softmax.cpp
  selection/count.cpp
  selection/lookup.cpp
  selection/pick.cpp
  selection/search.cpp
  selection/sort.cpp
  storage/concatenate.cpp
  storage/copy.cpp
  storage/creation.cpp
  storage/memory_format.cpp
  storage/reshape.cpp
  storage/view.cpp
  storage/write.cpp
  support/arguments.cpp
  support/slabs.cpp)

plait_add_rare(plait_quantized_primitives layers/rotary.cpp quantized/layers.cpp quantized/quantize.cpp
               quantized/storage.cpp)
plait_add_rare(plait_host_primitives host/dlpack.cpp host/print.cpp)
plait_add_rare(plait_indexed_writes selection/masked_scatter.cpp selection/scatter_reduce.cpp storage/metadata.cpp)

plait_add_rare(plait_statistics_primitives
  arithmetic/draws.cpp
  arithmetic/running.cpp)
plait_add_front(plait_pointwise_primitives arithmetic/pair_functions.cpp arithmetic/plain.cpp arithmetic/replayed.cpp)
plait_add_rare(plait_sequence_primitives sequences/alignment.cpp sequences/recurrence.cpp sequences/routing.cpp)

plait_add_part(plait_image_primitives UNITY 0 OPTIONS ${plait_scalar_code} SOURCES
  images/adaptive_pool.cpp
  images/average_pool.cpp
  images/box_maxima.cpp
  images/convolution.cpp
  images/convolution_values.cpp
  images/max_pool.cpp
  images/pad.cpp
  images/pooling.cpp
  images/volume_convolution.cpp
  images/windows.cpp)

plait_add_rare(plait_resampling_primitives
  images/filter.cpp
  images/filter_weights.cpp
  images/grid_sample.cpp
  images/patches.cpp
  images/resize.cpp)
