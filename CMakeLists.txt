# The C++ runtime, its two simulators and their tests. The Python package does not need this build:
# it compiles the same sources on first use.
cmake_minimum_required(VERSION 3.25)
project(gpsimd LANGUAGES CXX)

option(GPSIMD_BUILD_TESTS "Add the C++ tests and the check-lit target" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
add_compile_options(-Wall -Wextra -Werror)
find_package(Threads REQUIRED)

set(runtime ${PROJECT_SOURCE_DIR}/gpsimd_compiler/runtime)

# Tiles, copies and barriers, with the checks that both simulators make.
file(GLOB sources CONFIGURE_DEPENDS ${runtime}/sim/*.cpp)
add_library(gpsimd_sim STATIC ${sources})
target_include_directories(gpsimd_sim PUBLIC ${runtime}/include ${runtime})
target_compile_options(gpsimd_sim PRIVATE -fno-omit-frame-pointer)
target_compile_features(gpsimd_sim PUBLIC cxx_std_17)

# The runtime, and eight cores on the host.
file(GLOB sources CONFIGURE_DEPENDS ${runtime}/src/*.cpp ${runtime}/sim/host/*.cpp)
list(REMOVE_ITEM sources ${runtime}/sim/host/main.cpp)
add_library(gpsimd_host STATIC ${sources})
target_link_libraries(gpsimd_host PUBLIC gpsimd_sim Threads::Threads)
target_compile_options(gpsimd_host PUBLIC -fno-omit-frame-pointer)
add_library(gpsimd::host ALIAS gpsimd_host)

# The Xtensa instruction simulator.
file(GLOB sources CONFIGURE_DEPENDS ${runtime}/sim/xtensa/*.cpp)
list(REMOVE_ITEM sources ${runtime}/sim/xtensa/main.cpp)
add_library(gpsimd_xtensa STATIC ${sources})
target_link_libraries(gpsimd_xtensa PUBLIC gpsimd_sim)
add_executable(gpsimd-xtensa-sim ${runtime}/sim/xtensa/main.cpp)
target_link_libraries(gpsimd-xtensa-sim PRIVATE gpsimd_xtensa)

# gpsimd_add_operator(<target> <source>...)
#
# A static library of operators, compiled for the host in the C++ dialect that a device accepts.
# A program that links it can run them as eight cores, with gpsimd::sim::run_on_host.
function(gpsimd_add_operator target)
  add_library(${target} STATIC ${ARGN})
  target_link_libraries(${target} PUBLIC gpsimd::host)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE
    -O2 -ffp-contract=off -fno-exceptions -fno-rtti -fno-threadsafe-statics
    -Wall -Werror -Wno-unused-function)
  # Floating-point and vector code would hang a core, so they must not build.
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
    target_compile_options(${target} PRIVATE -mgeneral-regs-only)
  endif()
  foreach(attribute vector_size __vector_size__ ext_vector_type)
    target_compile_options(${target} PRIVATE "-D${attribute}(size)=gp_vector_code")
  endforeach()
  # The hooks of sim/host/hooks.hpp, which cannot be combined with a real sanitizer.
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
    get_target_property(root gpsimd_sim SOURCE_DIR)
    target_compile_options(${target} PRIVATE
      -fsanitize=thread,bounds -fno-sanitize-recover=bounds -U_FORTIFY_SOURCE
      -fno-builtin-memcpy -fno-builtin-memmove -fno-builtin-memset -fno-builtin-memcmp
      "SHELL:-include \"${root}/gpsimd_compiler/runtime/sim/host/hooked_memory.h\"")
  endif()
endfunction()

if(GPSIMD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test/cpp)

  # lit's tests run gpsimd-opt and filecheck, which are installed beside it.
  find_program(GPSIMD_LIT lit HINTS $ENV{VIRTUAL_ENV}/bin ${PROJECT_SOURCE_DIR}/.venv/bin)
  if(GPSIMD_LIT)
    cmake_path(GET GPSIMD_LIT PARENT_PATH scripts)
    add_custom_target(check-lit
      COMMAND ${CMAKE_COMMAND} -E env --modify PATH=path_list_prepend:${scripts}
              ${GPSIMD_LIT} -sv test/lit
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
      USES_TERMINAL VERBATIM)
  else()
    add_custom_target(check-lit
      COMMAND ${CMAKE_COMMAND} -E echo "lit is missing: pip install -e '.[test]' and reconfigure"
      COMMAND ${CMAKE_COMMAND} -E false
      VERBATIM)
  endif()
endif()
