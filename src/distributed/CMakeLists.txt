plait_add_rare(plait_distributed
  buckets.cpp collectives.cpp environment.cpp group.cpp launch.cpp replica.cpp sampler.cpp)

# MPI is in a library of its own, which is loaded only by a program that a launcher has started.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.0 QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "plait: no training across processes, because MPI was not found")
  return()
endif()
plait_add_plugin(plait_mpi ENTRY plait_transport SOURCES mpi/transport.cpp LIBRARIES plait_base MPI::MPI_CXX)
