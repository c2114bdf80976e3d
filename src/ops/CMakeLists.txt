target_sources(plait_front PRIVATE
  arithmetic.cpp blend.cpp common.cpp contraction.cpp copy.cpp creation.cpp distance.cpp einsum.cpp fold.cpp foreign.cpp
  generator.cpp histogram.cpp host.cpp indexing.cpp join.cpp logic.cpp order.cpp pick.cpp print.cpp product.cpp
  random.cpp reduction.cpp reshape.cpp search.cpp selection.cpp softmax.cpp special.cpp statistics.cpp unary.cpp
  unique.cpp view.cpp write.cpp)
