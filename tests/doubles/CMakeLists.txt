find_path(SLURM_INCLUDE_DIR slurm/spank.h REQUIRED)

add_library(enter_root MODULE enter_root.cpp)
add_library(hung_task MODULE hung_task.c)
add_library(block_sigchld MODULE block_sigchld.cpp)
foreach(plugin enter_root hung_task block_sigchld)
  set_target_properties(${plugin} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)
  target_include_directories(${plugin} SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
endforeach()
target_link_libraries(enter_root PRIVATE presto_system)

# double_library(FILE SOURCE...): tests/doubles/FILE in the stage. The target `doubles` builds them all.
add_custom_target(doubles)
function(double_library file)
  string(MAKE_C_IDENTIFIER double_${file} target)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${file} PREFIX "" SUFFIX "" LIBRARY_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests/doubles)
  # Benchmarks run over them, and workers' images need not have a C++ run time.
  target_compile_options(${target} PRIVATE -O1)
  target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
  add_dependencies(doubles ${target})
endfunction()

# UCX loads libefa too, and finds its functions in libibverbs.
set(nothing ${CMAKE_CURRENT_BINARY_DIR}/nothing.cpp)
file(CONFIGURE OUTPUT ${nothing} CONTENT "")
double_library(libibverbs.so.1 efa/wire.cpp efa/queues.cpp efa/verbs.cpp efa/constant_verbs.cpp)
double_library(libefa.so.1 ${nothing})
double_library(libcuda.so.1 efa/wire.cpp cuda/device.cpp cuda/memory.cpp cuda/constant_calls.cpp)
double_library(libnvidia-ml.so.1 efa/wire.cpp cuda/nvml.cpp)
double_library(preload.so memlock.cpp rdma_netlink.cpp)
double_library(count-messages.so count_messages.cpp)
double_library(data-direct.so data_direct.cpp)
set_source_files_properties(efa/constant_verbs.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
foreach(target double_libibverbs_so_1 double_libefa_so_1)
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/efa/versions.map)
endforeach()
