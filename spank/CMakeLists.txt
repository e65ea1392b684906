find_path(SLURM_INCLUDE_DIR slurm/spank.h REQUIRED)
find_package(Threads REQUIRED)

presto_sources(sources)
add_library(spank_presto MODULE ${sources})
set_target_properties(spank_presto PROPERTIES PREFIX "" LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(spank_presto SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_link_libraries(spank_presto PRIVATE presto_protocol Threads::Threads)
# With its own hidden C++ run time, the plugin neither clashes with another plugin's nor makes every srun and
# slurmstepd load libstdc++.
target_link_options(spank_presto PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
presto_install(spank_presto ${PRESTO_PLUGIN_DIR})
