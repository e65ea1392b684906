# presto_layer(FOLDER USED...): the library presto_FOLDER. It sees the headers of its own folder and of the layers
# that it uses, and no others. Those must stand above it here, so a cycle does not build.
function(presto_layer folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(presto_${folder} STATIC ${sources})
  set(headers ${CMAKE_CURRENT_BINARY_DIR}/headers/${folder})
  file(MAKE_DIRECTORY ${headers}/common)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${headers}/common/${folder} SYMBOLIC)
  target_include_directories(presto_${folder} PUBLIC ${headers})
  foreach(used ${ARGN})
    if(NOT TARGET presto_${used})
      message(FATAL_ERROR "The layer ${folder} uses ${used}, which does not stand above it.")
    endif()
    target_link_libraries(presto_${folder} PUBLIC presto_${used})
  endforeach()
endfunction()

# Pure: these do no I/O, as they cannot see the layer `system`.
presto_layer(base)
presto_layer(model base)
presto_layer(messaging model)
presto_layer(placement model)
presto_layer(worker model)
presto_layer(preparation placement worker)
presto_layer(judgement worker)
presto_layer(step worker)
presto_layer(record worker)
presto_layer(proof judgement)
presto_layer(launch messaging placement proof step)

# With files, sockets and processes.
presto_layer(system messaging)
presto_layer(protocol system worker)
presto_layer(probing system proof)
presto_layer(presto system worker)
presto_layer(run_folder system proof step)
presto_layer(record_files record run_folder)
presto_layer(setup preparation presto run_folder)

target_include_directories(presto_base SYSTEM PUBLIC
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(presto_base PUBLIC nlohmann_json::nlohmann_json)
target_compile_definitions(presto_base PRIVATE PRESTO_VERSION="${PROJECT_VERSION}")
set_source_files_properties(base/format.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS FMT_HEADER_ONLY)
target_link_libraries(presto_system PUBLIC ${CMAKE_DL_LIBS})
target_compile_definitions(presto_system PRIVATE
  PRESTO_PLUGIN_DIR="${PRESTO_PLUGIN_DIR}" PRESTO_PROBE_DIR="${PRESTO_PROBE_DIR}")
