add_executable(bench-plan plan_bench.cpp)
target_link_libraries(bench-plan PRIVATE presto_inventory presto_placement)
set_target_properties(bench-plan PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)

add_executable(bench-verdict verdict_bench.cpp)
target_link_libraries(bench-verdict PRIVATE presto_proof presto_step presto_system)
set_target_properties(bench-verdict PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)

add_executable(made-up-run made_up_run.cpp)
target_link_libraries(made-up-run PRIVATE presto_record presto_step)
set_target_properties(made-up-run PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)
