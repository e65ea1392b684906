find_package(CLI11 REQUIRED)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.66)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)
pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus>=3.0)

# presto_library(FOLDER LINKED...): the library presto_FOLDER, which several programs or commands share.
function(presto_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(presto_${folder} STATIC ${sources})
  target_link_libraries(presto_${folder} PUBLIC ${ARGN})
endfunction()

presto_library(site presto_presto PkgConfig::TOML)
presto_library(host presto_system)
presto_library(inventory presto_site PkgConfig::HWLOC)
presto_library(installed presto_host presto_site)
presto_library(command presto_installed presto_site)
presto_library(client presto_host presto_run_folder PkgConfig::CURL)
presto_library(trial presto_command presto_host presto_inventory presto_preparation presto_probing)

# For a program that runs inside the workers' image, which need not have a C++ run time, and may have an older glibc.
function(presto_runs_in_images target)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  if(TARGET presto_old_glibc)
    target_link_libraries(${target} PRIVATE presto_old_glibc)
  endif()
  presto_install(${target} ${PRESTO_PROBE_DIR})
endfunction()

option(PRESTO_PORTABLE_PROBE "Link what runs in images so that it runs on glibc 2.28, and not only on this machine's" ON)
if(PRESTO_PORTABLE_PROBE AND NOT PRESTO_SANITIZE)
  add_subdirectory(probe/glibc)
endif()

foreach(program agent daemon guard probe relay start slots)
  add_subdirectory(${program})
endforeach()
