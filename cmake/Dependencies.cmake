# An installed package is used where there is one; otherwise its source is fetched.
include(FetchContent)
find_package(Threads REQUIRED)

FetchContent_Declare(fmt GIT_REPOSITORY https://github.com/fmtlib/fmt GIT_TAG 9.1.0 SYSTEM FIND_PACKAGE_ARGS)
FetchContent_MakeAvailable(fmt)
