target_sources(plait_front PRIVATE
  arithmetic.cpp blend.cpp common.cpp copy.cpp creation.cpp fold.cpp foreign.cpp generator.cpp host.cpp indexing.cpp
  join.cpp logic.cpp order.cpp pick.cpp print.cpp product.cpp random.cpp reduction.cpp reshape.cpp selection.cpp
  softmax.cpp special.cpp statistics.cpp unary.cpp view.cpp write.cpp)
