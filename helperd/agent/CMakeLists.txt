find_package(Threads REQUIRED)

presto_sources(sources)
add_executable(presto-agent ${sources})
target_link_libraries(presto-agent PRIVATE presto_launch presto_probing presto_protocol presto_record_files presto_setup
  Threads::Threads)
# Static, so that it runs in any image, even one without a C library. It can therefore load no library and look
# up no name: that is the probe's work.
if(NOT PRESTO_SANITIZE)
  target_link_options(presto-agent PRIVATE -static)
endif()
add_dependencies(spank_presto presto-agent)
presto_install(presto-agent ${PRESTO_PROBE_DIR})
