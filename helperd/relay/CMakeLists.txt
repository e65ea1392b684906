find_package(Threads REQUIRED)

presto_sources(sources)
add_executable(presto-relay ${sources})
target_link_libraries(presto-relay PRIVATE presto_host presto_protocol Threads::Threads)
presto_install(presto-relay ${PRESTO_PLUGIN_DIR})
