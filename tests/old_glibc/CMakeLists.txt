if(NOT TARGET presto_old_glibc)
  return()
endif()

add_executable(old-glibc-user old_glibc_user.cpp)
target_link_libraries(old-glibc-user PRIVATE presto_old_glibc)
target_link_options(old-glibc-user PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(old-glibc-user PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PRESTO_STAGE}/tests)
