# Runs an injected NEFF on a trn3. It needs libnrt, so the main build leaves it out.
cmake_minimum_required(VERSION 3.18)
project(gpsimd_device_run LANGUAGES CXX)

set(GPSIMD_NRT /opt/aws/neuron CACHE PATH "The folder with include/nrt/nrt.h and lib/libnrt.so")
find_path(NRT_INCLUDE nrt/nrt.h PATHS ${GPSIMD_NRT}/include NO_DEFAULT_PATH REQUIRED)
find_library(NRT_LIBRARY nrt PATHS ${GPSIMD_NRT}/lib NO_DEFAULT_PATH REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(gpsimd-device-run ${sources})
set_target_properties(gpsimd-device-run PROPERTIES
  CXX_STANDARD 17 CXX_EXTENSIONS OFF UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(gpsimd-device-run PRIVATE -Wall -Wextra)
target_include_directories(gpsimd-device-run PRIVATE ../include)
target_include_directories(gpsimd-device-run SYSTEM PRIVATE ${NRT_INCLUDE})
target_link_libraries(gpsimd-device-run PRIVATE ${NRT_LIBRARY})
