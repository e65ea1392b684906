find_package(CLI11 REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)

presto_sources(sources)
add_executable(presto-slots ${sources})
target_link_libraries(presto-slots PRIVATE presto_preparation presto_probing presto_protocol presto_setup presto_inventory presto_site_file CLI11::CLI11
  Threads::Threads)
target_include_directories(presto-slots SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
target_link_libraries(presto-slots PRIVATE PkgConfig::ELF)
presto_install(presto-slots bin)
