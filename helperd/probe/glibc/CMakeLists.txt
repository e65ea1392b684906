# A program that links presto_old_glibc runs on glibc 2.28 and later, whichever glibc built it. It is linked against
# stubs of that release in place of this machine's libraries, so a call of a newer function is an undefined
# reference. Use an older function then, or add the new one to newer_functions.c.
set(oldest_minor 28)
set(stubs ${CMAKE_CURRENT_BINARY_DIR}/stubs)
file(MAKE_DIRECTORY ${stubs})

function(find_in_glibc variable file)
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_C_FLAGS}")
  if(CMAKE_SYSROOT)
    list(APPEND flags --sysroot=${CMAKE_SYSROOT})
  endif()
  execute_process(COMMAND ${CMAKE_C_COMPILER} ${flags} -print-file-name=${file}
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT IS_ABSOLUTE "${path}")
    message(FATAL_ERROR "The C compiler does not find ${file}. The probe must be built with glibc.")
  endif()
  set(${variable} ${path} PARENT_SCOPE)
endfunction()

find_in_glibc(libc libc.so.6)
find_in_glibc(nonshared libc_nonshared.a)
file(STRINGS ${libc} loader REGEX "^ld(-linux[-_a-z0-9]*|64)\\.so\\.[0-9]$" LIMIT_COUNT 1)

foreach(soname libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 ${loader})
  find_in_glibc(library ${soname})
  set(stub ${stubs}/${soname})
  add_custom_command(OUTPUT ${stub}.stub
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/write-stub ${CMAKE_READELF} ${library} ${oldest_minor} ${stub}
    COMMAND ${CMAKE_C_COMPILER} -shared -nostdlib -Wl,-soname,${soname} -Wl,--version-script=${stub}.map ${stub}.s
      -o ${stub}.stub
    DEPENDS write-stub ${library}
    VERBATIM)
  list(APPEND stub_files ${stub}.stub)
endforeach()
add_custom_target(glibc-stubs DEPENDS ${stub_files})

# What -lc, -lm and the others find.
file(CONFIGURE OUTPUT ${stubs}/libc.so CONTENT "GROUP(libc.so.6.stub \"${nonshared}\" AS_NEEDED(${loader}.stub))\n")
foreach(soname libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1)
  string(REGEX REPLACE "\\.[0-9]$" "" name ${soname})
  file(CONFIGURE OUTPUT ${stubs}/${name} CONTENT "INPUT(${soname}.stub)\n")
endforeach()

add_library(presto_old_glibc INTERFACE)
add_dependencies(presto_old_glibc glibc-stubs)
set_target_properties(presto_old_glibc PROPERTIES INTERFACE_LINK_DEPENDS "${stub_files}")
add_library(presto_newer_functions OBJECT newer_functions.c)
target_sources(presto_old_glibc INTERFACE $<TARGET_OBJECTS:presto_newer_functions>)
# Before glibc 2.34, dlopen, threads and timers are in libraries of their own. The loader of 2.28 finds them there
# only if those come before libc.
target_link_options(presto_old_glibc INTERFACE -L${stubs} LINKER:--wrap=__libc_start_main
  "SHELL:-Wl,--push-state,--no-as-needed -ldl -lpthread -lrt -Wl,--pop-state")

# Some distributions pack relocations by default, which takes the loader of glibc 2.36.
include(CheckLinkerFlag)
check_linker_flag(C "LINKER:--fatal-warnings,-z,nopack-relative-relocs" PRESTO_LINKER_PACKS_RELOCATIONS)
if(PRESTO_LINKER_PACKS_RELOCATIONS)
  target_link_options(presto_old_glibc INTERFACE LINKER:-z,nopack-relative-relocs)
endif()
