# The kinds of target that plait is made of.

# Padding before branches, and a second unwind entry for each function's cold part, cost more room than they save time.
set(plait_dense_code "$<$<CXX_COMPILER_ID:GNU>:-falign-jumps=1;-fno-reorder-blocks-and-partition>")
# For code whose loops run over a handful of dimensions, which vectorising only slows.
set(plait_scalar_code $<$<CONFIG:Release>:-O2> -fno-tree-vectorize "${plait_dense_code}")
# For loops that need vectorising, but not the copies that -O3 makes of them.
set(plait_vector_code $<$<CONFIG:Release>:-O2> $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
# For code whose own time is small beside that of the work it sets off.
set(plait_small_code $<$<CONFIG:Release>:-Os>)

# plait_add_part(name SOURCES ... [UNITY count] [OPTIONS ...] [LIBRARIES ...]) adds objects to the library. UNITY
# compiles that many files as one, or with 0 all of them, for files that are small beside the headers that they share.
function(plait_add_part name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" UNITY "SOURCES;OPTIONS;LIBRARIES")
  add_library(${name} OBJECT ${arg_SOURCES})
  target_compile_options(${name} PRIVATE ${arg_OPTIONS})
  target_link_libraries(${name} PUBLIC plait_internal PRIVATE ${arg_LIBRARIES})
  if(DEFINED arg_UNITY)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${arg_UNITY})
  endif()
  target_sources(plait_objects INTERFACE $<TARGET_OBJECTS:${name}>)
  target_link_libraries(plait_objects INTERFACE $<LINK_ONLY:${name}>)
endfunction()

# plait_export_only(target pattern...) hides every symbol whose mangled name fits no pattern. Hidden visibility is not
# enough, because the standard library marks its own templates as visible.
function(plait_export_only target)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${ARGN}; local: *; };\n")
  target_link_options(${target} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--version-script=${script}>)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# plait_add_plugin(name ENTRY symbol SOURCES ... LIBRARIES ...) builds a library that plait loads when it first needs it.
function(plait_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" ENTRY "SOURCES;LIBRARIES")
  add_library(${name} MODULE ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  target_link_options(${name} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--gc-sections>)
  plait_export_only(${name} ${arg_ENTRY})
  set_property(GLOBAL APPEND PROPERTY PLAIT_PLUGINS ${name})
endfunction()
