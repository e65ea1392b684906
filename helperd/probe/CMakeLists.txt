# Only the headers: the probe loads the worker's own libraries at run time.
find_path(UCX_INCLUDE_DIR ucp/api/ucp.h REQUIRED)
find_path(VERBS_INCLUDE_DIR infiniband/verbs.h REQUIRED)

presto_sources(sources)
add_executable(presto-probe ${sources})
target_include_directories(presto-probe SYSTEM PRIVATE ${UCX_INCLUDE_DIR} ${VERBS_INCLUDE_DIR})
target_link_libraries(presto-probe PRIVATE presto_host presto_probing)
presto_runs_in_images(presto-probe)
