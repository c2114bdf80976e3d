# All that the GPU backends share. It is built only if one of them, or a test, needs it.
add_library(
  plait_gpu STATIC EXCLUDE_FROM_ALL
  arguments.cpp axes.cpp backend.cpp dialect.cpp disk_cache.cpp expressions.cpp gather.cpp index_check.cpp launcher.cpp
  library.cpp map.cpp matmul.cpp memory_pool.cpp reduce.cpp scan.cpp scatter.cpp sort.cpp steps.cpp teams.cpp text.cpp)
target_link_libraries(plait_gpu PUBLIC plait_internal)

# plait_add_plugin(name SOURCES ... LIBRARIES ...) builds a GPU backend, which exports nothing but `plait_plugin`.
function(plait_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_library(${name} MODULE ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE plait_base plait_gpu ${arg_LIBRARIES})
  if(APPLE)
    target_link_options(${name} PRIVATE LINKER:-exported_symbol,_plait_plugin)
  else()
    target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map
                                        LINKER:--gc-sections)
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endfunction()

add_subdirectory(../cuda ${CMAKE_CURRENT_BINARY_DIR}/cuda)
add_subdirectory(../opencl ${CMAKE_CURRENT_BINARY_DIR}/opencl)
