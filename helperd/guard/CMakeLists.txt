pkg_check_modules(NFTABLES REQUIRED IMPORTED_TARGET libnftables)

add_executable(presto-guard main.cpp)
target_link_libraries(presto-guard PRIVATE presto_system PkgConfig::NFTABLES)
presto_install(presto-guard ${PRESTO_PLUGIN_DIR})
