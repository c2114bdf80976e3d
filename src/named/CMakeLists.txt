plait_add_part(plait_named UNITY 0 OPTIONS ${plait_scalar_code} SOURCES
  arithmetic.cpp contraction.cpp creation.cpp elementwise.cpp extents.cpp host.cpp layers.cpp layout.cpp print.cpp
  reduction.cpp selection.cpp shape.cpp)
