# An installed package is used where there is one; otherwise its source is fetched.
include(FetchContent)
include(${CMAKE_CURRENT_LIST_DIR}/Import.cmake)
find_package(Threads REQUIRED)

# plait_fetch(name repository tag [OPTION=value...]) builds a dependency from source as a static library.
function(plait_fetch name repository tag)
  # Lets plain variables override the dependency's options without touching the cache of a project that embeds plait.
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
  set(BUILD_SHARED_LIBS OFF)
  foreach(setting IN LISTS ARGN)
    string(REPLACE "=" ";" setting ${setting})
    set(${setting})
  endforeach()
  # plait's warning flags are not the dependency's to meet.
  get_directory_property(options COMPILE_OPTIONS)
  set_property(DIRECTORY PROPERTY COMPILE_OPTIONS "")
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} SYSTEM)
  FetchContent_MakeAvailable(${name})
  set_property(DIRECTORY ${${name}_SOURCE_DIR} PROPERTY EXCLUDE_FROM_ALL ON)
  set_property(DIRECTORY PROPERTY COMPILE_OPTIONS ${options})
endfunction()

# plait_find(target package [version]) leaves alone a target that a project that embeds plait has made.
macro(plait_find target)
  if(NOT TARGET ${target})
    find_package(${ARGN} QUIET)
  endif()
endmacro()

plait_find(fmt::fmt fmt 9)
if(NOT TARGET fmt::fmt)
  plait_fetch(fmt https://github.com/fmtlib/fmt 9.1.0 FMT_INSTALL=OFF)
endif()

plait_find(hwy::hwy hwy 1.0.3)
if(NOT TARGET hwy::hwy)
  plait_fetch(hwy https://github.com/google/highway 1.2.0 HWY_ENABLE_CONTRIB=OFF HWY_ENABLE_EXAMPLES=OFF
              HWY_ENABLE_INSTALL=OFF HWY_ENABLE_TESTS=OFF)
  add_library(hwy::hwy ALIAS hwy)
endif()

plait_import(Sleef::sleef sleef)
if(NOT TARGET Sleef::sleef)
  plait_fetch(sleef https://github.com/shibatch/sleef 3.6.1 SLEEF_BUILD_GNUABI_LIBS=OFF SLEEF_BUILD_TESTS=OFF)
  # SLEEF generates its header.
  FetchContent_GetProperties(sleef)
  target_include_directories(sleef SYSTEM INTERFACE $<BUILD_INTERFACE:${sleef_BINARY_DIR}/include>)
  add_library(Sleef::sleef ALIAS sleef)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  plait_find(xbyak::xbyak xbyak)
  if(NOT TARGET xbyak::xbyak)
    plait_fetch(xbyak https://github.com/herumi/xbyak v7.37.5)
  endif()
endif()

plait_find(dlpack::dlpack dlpack)
if(NOT TARGET dlpack::dlpack)
  # It asks for the policies of CMake 3.2, which CMake 4 no longer has.
  plait_fetch(dlpack https://github.com/dmlc/dlpack v1.0 BUILD_MOCK=OFF CMAKE_POLICY_VERSION_MINIMUM=3.10)
endif()

plait_find(nlohmann_json::nlohmann_json nlohmann_json 3.11)
if(NOT TARGET nlohmann_json::nlohmann_json)
  plait_fetch(nlohmann_json https://github.com/nlohmann/json v3.11.3)
endif()

# For checksums. libzip needs it too.
find_package(ZLIB REQUIRED)

# Debian's CMake package for libzip fails unless its command-line tools are installed too.
plait_import(libzip::zip zip)
if(NOT TARGET libzip::zip)
  # It needs the system's zlib, and nothing else once ciphers and the other compressors are off.
  plait_fetch(libzip https://github.com/nih-at/libzip v1.11.3 BUILD_DOC=OFF BUILD_EXAMPLES=OFF BUILD_OSSFUZZ=OFF
              BUILD_REGRESS=OFF BUILD_TOOLS=OFF LIBZIP_DO_INSTALL=OFF ENABLE_BZIP2=OFF ENABLE_COMMONCRYPTO=OFF
              ENABLE_GNUTLS=OFF ENABLE_LZMA=OFF ENABLE_MBEDTLS=OFF ENABLE_OPENSSL=OFF ENABLE_ZSTD=OFF)
endif()
