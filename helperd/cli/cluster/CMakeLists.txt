# Objects, not an archive: a command registers itself, and nothing refers to it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(presto_cluster OBJECT ${sources})
target_link_libraries(presto_cluster PRIVATE presto_host presto_presto presto_run_folder)

# It runs inside the servers' images, as the probe does.
add_executable(presto-start start/start_server.cpp start/leftover_processes.cpp)
target_link_libraries(presto-start PRIVATE presto_presto)
target_link_options(presto-start PRIVATE -static-libstdc++ -static-libgcc)
if(TARGET presto_old_glibc)
  target_link_libraries(presto-start PRIVATE presto_old_glibc)
endif()
presto_install(presto-start ${PRESTO_PROBE_DIR})
add_dependencies(presto-slots presto-start)
