# Fills in the prefix while installing, since `cmake --install --prefix` can still change it.
function(presto_install_template name folder)
  install(CODE "
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
    set(plugin_folder \"${PRESTO_PLUGIN_DIR}\")
    set(file \"\${prefix}/${folder}/${name}\")
    message(STATUS \"Installing: \$ENV{DESTDIR}\${file}\")
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/${name}.in\" \"\$ENV{DESTDIR}\${file}\" @ONLY NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${file}\")")
endfunction()

install(DIRECTORY aws sbatch DESTINATION share/spank-presto USE_SOURCE_PERMISSIONS)
install(PROGRAMS health-check DESTINATION share/spank-presto)
install(FILES helperd.toml DESTINATION share/spank-presto)
install(FILES presto-slots.bash DESTINATION share/bash-completion/completions RENAME presto-slots)
presto_install_template(plugstack.conf share/spank-presto)
presto_install_template(presto-helperd.service lib/systemd/system)
