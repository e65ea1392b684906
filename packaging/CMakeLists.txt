install(PROGRAMS ucx/install DESTINATION share/spank-presto/ucx)
install(FILES ucx/pins DESTINATION share/spank-presto/ucx)
