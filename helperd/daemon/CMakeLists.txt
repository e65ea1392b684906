pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

presto_sources(sources)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(presto_daemon STATIC ${sources})
target_link_libraries(presto_daemon PUBLIC presto_placement presto_probing presto_protocol PRIVATE presto_host presto_inventory presto_site PkgConfig::SYSTEMD)

add_executable(presto-helperd main.cpp)
target_link_libraries(presto-helperd PRIVATE presto_daemon CLI11::CLI11)
presto_install(presto-helperd sbin)
