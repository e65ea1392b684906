find_path(SLURM_INCLUDE_DIR slurm/spank.h REQUIRED)

add_library(enter_root MODULE enter_root.cpp)
set_target_properties(enter_root PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)
target_include_directories(enter_root SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_link_libraries(enter_root PRIVATE presto_system)
