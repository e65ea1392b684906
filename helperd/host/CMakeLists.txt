presto_sources(sources)
add_library(presto_host STATIC ${sources})
target_link_libraries(presto_host PUBLIC presto_system)
