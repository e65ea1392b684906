find_package(Threads REQUIRED)

add_executable(helperd-client helperd_client.cpp)
target_link_libraries(helperd-client PRIVATE presto_protocol Threads::Threads)
set_target_properties(helperd-client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)
