add_executable(findings-page findings_page.cpp)
target_link_libraries(findings-page PRIVATE presto_model)
set_target_properties(findings-page PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)
