target_sources(plait_cpu PRIVATE elementwise.cpp evaluator.cpp generate.cpp interpreter.cpp lower.cpp pair_up.cpp plan.cpp reduce.cpp reduce_columns.cpp
                                 reduce_rows.cpp results.cpp shortcuts.cpp)
target_sources(plait_cpu PRIVATE reader.cpp reduce_passes.cpp reduce_search.cpp)
