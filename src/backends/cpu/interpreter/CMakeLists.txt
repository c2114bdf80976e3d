target_sources(plait_cpu PRIVATE
  elementwise.cpp evaluator.cpp generate.cpp lower.cpp pair_up.cpp plan.cpp reader.cpp reduce.cpp
  reduce_columns.cpp reduce_passes.cpp reduce_rows.cpp reduce_search.cpp results.cpp routine.cpp shortcuts.cpp)
