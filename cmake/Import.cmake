# plait_import(target name) defines `target` if lib`name` and `name`.h are installed. Debian ships no CMake package
# for the libraries that need this.
function(plait_import target name)
  find_path(${name}_INCLUDE_DIR ${name}.h)
  find_library(${name}_LIBRARY ${name})
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY AND NOT TARGET ${target})
    add_library(${target} UNKNOWN IMPORTED)
    set_target_properties(${target} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY}
                                               INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
  endif()
endfunction()
