presto_sources(sources)
add_library(presto_report STATIC ${sources})
target_link_libraries(presto_report PUBLIC presto_record_files presto_presto)
