# Only the headers: the probe loads the worker's own libraries at run time.
find_path(UCX_INCLUDE_DIR ucp/api/ucp.h REQUIRED)
find_path(VERBS_INCLUDE_DIR infiniband/verbs.h REQUIRED)

presto_sources(sources)
add_executable(presto-probe ${sources})
target_include_directories(presto-probe SYSTEM PRIVATE ${UCX_INCLUDE_DIR} ${VERBS_INCLUDE_DIR})
target_link_libraries(presto-probe PRIVATE presto_host presto_probing)
# It runs inside the workers' image, which need not have a C++ run time, and may have an older glibc.
target_link_options(presto-probe PRIVATE -static-libstdc++ -static-libgcc)
option(PRESTO_PORTABLE_PROBE "Link the probe so that it runs on glibc 2.28, and not only on this machine's" ON)
if(PRESTO_PORTABLE_PROBE AND NOT PRESTO_SANITIZE)
  add_subdirectory(glibc)
  target_link_libraries(presto-probe PRIVATE presto_old_glibc)
endif()
presto_install(presto-probe ${PRESTO_PROBE_DIR})
