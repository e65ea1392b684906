find_path(SLURM_INCLUDE_DIR slurm/spank.h REQUIRED)
find_path(PMI2_INCLUDE_DIR pmi2.h HINTS ${SLURM_INCLUDE_DIR}/slurm PATH_SUFFIXES slurm REQUIRED)
# Static where it can be: a required plugin that misses a library on one node fails every job there.
find_library(PMI2_LIBRARY NAMES libpmi2.a pmi2 HINTS ${SLURM_INCLUDE_DIR}/../lib ${SLURM_INCLUDE_DIR}/../lib64
  REQUIRED)
find_package(Threads REQUIRED)

presto_sources(sources)
add_library(spank_presto MODULE ${sources})
set_target_properties(spank_presto PROPERTIES PREFIX "" LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(spank_presto SYSTEM PRIVATE ${SLURM_INCLUDE_DIR} ${PMI2_INCLUDE_DIR})
target_link_libraries(spank_presto PRIVATE presto_preparation presto_probing presto_protocol presto_setup ${PMI2_LIBRARY} Threads::Threads)
# With its own hidden C++ run time, the plugin neither clashes with another plugin's nor makes every srun and
# slurmstepd load libstdc++.
target_link_options(spank_presto PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
presto_install(spank_presto ${PRESTO_PLUGIN_DIR})
