cmake_minimum_required(VERSION 3.20)
project(spank-presto VERSION 0.2.0 LANGUAGES C CXX)

include(CTest)
include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

option(PRESTO_WERROR "Treat compiler warnings as errors" OFF)
option(CMAKE_UNITY_BUILD "Compile each target as one translation unit, which is several times faster" ON)
option(PRESTO_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Designated initializers name only the fields that differ from their defaults.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(PRESTO_WERROR)
  add_compile_options(-Werror)
endif()
if(PRESTO_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

# The parts find each other by relative path, so the build tree is laid out like an installation.
set(PRESTO_STAGE ${PROJECT_BINARY_DIR}/stage)
set(PRESTO_PLUGIN_DIR lib/spank-presto)
set(PRESTO_PROBE_DIR libexec/spank-presto)

add_library(presto_version_note OBJECT packaging/version_note.c)
target_compile_definitions(presto_version_note PRIVATE PRESTO_VERSION="${PROJECT_VERSION}")

function(presto_install target folder)
  target_link_libraries(${target} PRIVATE presto_version_note)
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/${folder}
    LIBRARY_OUTPUT_DIRECTORY ${PRESTO_STAGE}/${folder})
  install(TARGETS ${target} DESTINATION ${folder})
endfunction()

# Sets `variable` to the C++ sources in and below the current folder.
function(presto_sources variable)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

add_subdirectory(common)
include_directories(${PROJECT_SOURCE_DIR})
foreach(part spank helperd etc docs packaging)
  add_subdirectory(${part})
endforeach()
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
