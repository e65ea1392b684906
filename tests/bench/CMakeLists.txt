add_executable(bench-plan plan_bench.cpp)
target_link_libraries(bench-plan PRIVATE presto_inventory presto_placement)
set_target_properties(bench-plan PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)

add_executable(bench-verdict verdict_bench.cpp)
target_link_libraries(bench-verdict PRIVATE presto_proof presto_step presto_system)
set_target_properties(bench-verdict PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)

add_executable(made-up-run made_up_run.cpp)
target_link_libraries(made-up-run PRIVATE presto_record presto_step)
set_target_properties(made-up-run PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)

add_executable(bench-relay relay_bench.cpp ${PROJECT_SOURCE_DIR}/spank/srun/relay_sockets.cpp)
target_include_directories(bench-relay SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_link_libraries(bench-relay PRIVATE presto_proof presto_step presto_system)
set_target_properties(bench-relay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)
