function(add_cpp_test name)
  add_executable(${name}_test ${name}_test.cpp)
  target_link_libraries(${name}_test PRIVATE ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

gpsimd_add_operator(vadd_i32 ../unit/operators/sources/vadd_i32.cpp)

add_cpp_test(api gpsimd::host)
add_cpp_test(bakery gpsimd_sim Threads::Threads)
add_cpp_test(channel gpsimd_sim)
add_cpp_test(decode gpsimd_xtensa)
add_cpp_test(loading gpsimd_xtensa)
add_cpp_test(math gpsimd::host)
add_cpp_test(operator vadd_i32)
add_cpp_test(softfloat gpsimd::host)
target_compile_options(softfloat_test PRIVATE -ffp-contract=off)

gpsimd_add_operator(uses_float uses_float.cpp)
file(TOUCH ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
add_executable(links_float EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
set_target_properties(uses_float PROPERTIES EXCLUDE_FROM_ALL ON)
target_link_libraries(links_float PRIVATE uses_float)
add_test(NAME floats_are_refused
  COMMAND ${CMAKE_COMMAND} --build ${CMAKE_BINARY_DIR} --target links_float)
# GCC refuses to compile it, and clang calls helpers that do not link.
set_tests_properties(floats_are_refused PROPERTIES
  PASS_REGULAR_EXPRESSION "SSE|general-regs-only|__mulsf3")
