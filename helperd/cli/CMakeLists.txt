find_package(CLI11 REQUIRED)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.66)

presto_sources(sources)
list(FILTER sources EXCLUDE REGEX "/helperd/cli/(cluster|report)/")
add_executable(presto-slots ${sources})
target_link_libraries(presto-slots PRIVATE presto_preparation presto_probing presto_protocol presto_setup presto_inventory presto_site_file CLI11::CLI11
  presto_cluster PkgConfig::CURL)
target_link_libraries(presto-slots PRIVATE presto_host PkgConfig::ELF presto_report)
presto_install(presto-slots bin)
add_subdirectory(cluster)
add_subdirectory(report)
