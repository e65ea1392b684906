add_executable(presto-slots main.cpp)
target_link_libraries(presto-slots PRIVATE presto_command CLI11::CLI11)
presto_install(presto-slots bin)
add_dependencies(presto-slots presto-start)

# presto_commands(NAME FOLDERS folder... LINKED library...): these commands' folders, as one translation unit.
# Objects, not an archive: a command registers itself, and nothing refers to it.
function(presto_commands name)
  cmake_parse_arguments(ITS "" "" "FOLDERS;LINKED" ${ARGN})
  list(TRANSFORM ITS_FOLDERS APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ITS_FOLDERS})
  add_library(presto_${name} OBJECT ${sources})
  target_link_libraries(presto_${name} PUBLIC presto_command ${ITS_LINKED})
  target_link_libraries(presto-slots PRIVATE presto_${name})
endfunction()

presto_commands(node_commands FOLDERS check doctor exec fabric plan status LINKED presto_protocol presto_setup presto_trial)
presto_commands(cluster FOLDERS cluster survey LINKED presto_client presto_launch presto_record_files)
presto_commands(queries FOLDERS run_sql wait LINKED presto_client)
presto_commands(report FOLDERS report LINKED presto_record_files)
