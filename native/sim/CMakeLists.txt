# Stand-ins for NVIDIA's libraries, under the real sonames. See docs/simulator.md.
find_package(Threads REQUIRED)

set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Without tail calls an entry point keeps its frame, as it does in the real stacks.
add_compile_options(-O3 -fno-optimize-sibling-calls -Wmissing-prototypes)
add_compile_definitions(_GNU_SOURCE)
# Stripped like the real ones, so that a watchdog gets no easier job.
add_link_options(-s -Wl,--no-undefined -Wl,-Bsymbolic)
include_directories(. include)

add_library(sim_common STATIC common/activity.c common/base.c common/handles.c common/machine.c)
target_link_libraries(sim_common PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)

function(stand_in name version)
  cmake_parse_arguments(PART "" "" "SOURCES;NEEDS" ${ARGN})
  set(target sim_${name}_${version})
  add_library(${target} SHARED ${PART_SOURCES})
  target_link_libraries(${target} PRIVATE sim_common ${PART_NEEDS})
  target_compile_definitions(${target} PRIVATE SONAME_VERSION=${version})
  # A suffix in place of SOVERSION: that makes symbolic links, which a wheel cannot hold.
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SUFFIX .so.${version} INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION hangdog_sim)
endfunction()

file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.c)
file(GLOB nccl_sources CONFIGURE_DEPENDS nccl/*.c)
file(GLOB nvml_sources CONFIGURE_DEPENDS nvml/*.c)

stand_in(cuda 1 SOURCES ${cuda_sources})
stand_in(nccl 2 SOURCES ${nccl_sources} NEEDS sim_cuda_1)
stand_in(nvidia-ml 1 SOURCES ${nvml_sources})
foreach(major 12 13)
  stand_in(cublasLt ${major} SOURCES cublas/matmul.c NEEDS sim_cuda_1)
  stand_in(cublas ${major} SOURCES cublas/cublas.c NEEDS sim_cublasLt_${major} sim_cuda_1)
endforeach()
