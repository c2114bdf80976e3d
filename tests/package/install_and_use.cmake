# Installs plait, moves the installation, and then builds and runs another project against it.
file(REMOVE_RECURSE ${SCRATCH})
execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD} --config ${CONFIG} --prefix ${SCRATCH}/installed
                COMMAND_ERROR_IS_FATAL ANY)
set(prefix "${SCRATCH}/moved prefix")
file(RENAME ${SCRATCH}/installed ${prefix})
execute_process(COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_LIST_DIR}/consumer ${SCRATCH}/consumer
                        --build-generator ${GENERATOR}
                        --build-options -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_PREFIX_PATH=${prefix}
                        --test-command fit_line
                COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${SCRATCH})
