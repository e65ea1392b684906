pkg_check_modules(UCX REQUIRED IMPORTED_TARGET ucx)
find_package(Threads REQUIRED)

presto_sources(sources)
add_executable(ucx-worker ${sources})
target_link_libraries(ucx-worker PRIVATE presto_run_folder PkgConfig::UCX Threads::Threads)
set_target_properties(ucx-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)
