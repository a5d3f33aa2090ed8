cmake_minimum_required(VERSION 3.18)
project(crosshead_kernels LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

# Elsewhere this error makes the install go on without the kernels.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "The kernels are for Linux on x86-64.")
endif()

find_package(OpenMP REQUIRED)

add_library(kernels STATIC
  allocation.cpp division.cpp engine.cpp matrix.cpp program.cpp team.cpp
  vector/avx2.cpp vector/avx512_vnni.cpp)
# Left to itself the compiler fuses multiplies and adds differently from one loop to the next, and
# a row's result would depend on where in the batch it lies.
target_compile_options(kernels PUBLIC -ffp-contract=off -fno-math-errno ${OpenMP_CXX_FLAGS})
target_compile_options(kernels PRIVATE -Wall -Wextra -Wno-uninitialized -Wno-maybe-uninitialized)
# The flag alone links the runtime by name, so the process shares the copy that PyTorch loaded.
target_link_options(kernels PUBLIC ${OpenMP_CXX_FLAGS})
set_source_files_properties(vector/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mf16c")
set_source_files_properties(vector/avx512_vnni.cpp PROPERTIES COMPILE_OPTIONS
  "-mfma;-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl;-mavx512vnni")

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED)
  nanobind_add_module(_kernels module.cpp)
  target_link_libraries(_kernels PRIVATE kernels)
  install(TARGETS _kernels LIBRARY DESTINATION crosshead)
else()
  # A test program with no Python in it, for sanitizers and emulators.
  add_executable(check tests/check.cpp tests/threads.cpp)
  target_link_libraries(check PRIVATE kernels)
endif()
