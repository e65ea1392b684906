pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)
pkg_check_modules(MNL REQUIRED IMPORTED_TARGET libmnl)

presto_sources(sources)
add_library(presto_inventory STATIC ${sources})
target_link_libraries(presto_inventory PUBLIC presto_system PRIVATE presto_site_file PkgConfig::HWLOC PkgConfig::MNL)
