file(GLOB guides CONFIGURE_DEPENDS *.md *.png *.svg)
install(FILES ${guides} DESTINATION share/doc/spank-presto)

option(PRESTO_REQUIRE_MAN_PAGES "Fail where the man pages cannot be built" OFF)
find_program(SCDOC scdoc)
if(NOT SCDOC OR CMAKE_CROSSCOMPILING)
  if(PRESTO_REQUIRE_MAN_PAGES)
    message(FATAL_ERROR "The man pages need scdoc, and a build for this machine.")
  endif()
  message(NOTICE "The man pages are left out: they need scdoc, and a build for this machine.")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS man/*.scd)
foreach(source ${sources})
  get_filename_component(page ${source} NAME_WLE)
  string(REGEX REPLACE ".*\\." "share/man/man" folder ${page})
  add_custom_command(OUTPUT ${PRESTO_STAGE}/${folder}/${page}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man/render ${SCDOC} $<TARGET_FILE:presto-slots> ${source}
      ${PRESTO_STAGE}/${folder}/${page}
    DEPENDS ${source} man/render presto-slots
    VERBATIM)
  install(FILES ${PRESTO_STAGE}/${folder}/${page} DESTINATION ${folder})
  list(APPEND pages ${PRESTO_STAGE}/${folder}/${page})
endforeach()
add_custom_target(man-pages ALL DEPENDS ${pages})
