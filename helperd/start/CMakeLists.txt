presto_sources(sources)
add_executable(presto-start ${sources})
target_link_libraries(presto-start PRIVATE presto_presto)
presto_runs_in_images(presto-start)
