pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus>=3.0)

presto_sources(sources)
add_library(presto_site_file STATIC ${sources})
target_link_libraries(presto_site_file PUBLIC presto_presto PRIVATE PkgConfig::TOML)
