plait_add_part(plait_func UNITY 0 OPTIONS $<$<CONFIG:Release>:-O1>
               SOURCES forward.cpp jacobian.cpp modules.cpp reverse.cpp trees.cpp vmap.cpp)
