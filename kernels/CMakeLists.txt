cmake_minimum_required(VERSION 3.18...3.31)
project(crosshead_kernels LANGUAGES CXX)
include(CheckCXXCompilerFlag)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

if(MSVC) # or a lock crashes where another package has loaded an older msvcp140.dll
  add_compile_definitions(_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
endif()

add_library(kernels STATIC
  allocation.cpp division.cpp engine.cpp matrix.cpp platform.cpp program.cpp speeds.cpp team.cpp)
find_package(Threads REQUIRED)
target_link_libraries(kernels PUBLIC Threads::Threads)

# Left to itself a compiler fuses multiplies and adds differently from one loop to the next, and
# a row's result would depend on where in the batch it lies.
if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  target_compile_options(kernels PUBLIC /fp:precise /permissive- /utf-8 /wd4068)
elseif(MSVC) # clang-cl
  target_compile_options(kernels PUBLIC /clang:-ffp-contract=off /clang:-fno-math-errno)
else()
  target_compile_options(kernels PUBLIC -ffp-contract=off -fno-math-errno)
  target_compile_options(kernels PRIVATE -Wall -Wextra
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
endif()
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU") # which does not align wide vectors on the stack
  target_compile_options(kernels PRIVATE -Wa,-muse-unaligned-vector-move)
endif()

# Builds sets/NAME.cpp with these flags, if the compiler knows the last of them.
function(instruction_set name)
  set(flags ${ARGN})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
    set(flags /arch:AVX2)
    if("-mavx512f" IN_LIST ARGN)
      set(flags /arch:AVX512)
    endif()
  endif()
  list(GET flags -1 newest)
  check_cxx_compiler_flag(${newest} can_build_${name})
  if(can_build_${name})
    target_sources(kernels PRIVATE sets/${name}.cpp)
    set_source_files_properties(sets/${name}.cpp PROPERTIES COMPILE_OPTIONS "${flags}")
    set(sets "${sets}SET(${name})\n" PARENT_SCOPE)
  elseif(DEFINED ENV{CIBUILDWHEEL})
    message(FATAL_ERROR "A wheel needs every instruction set, and this compiler lacks ${name}.")
  endif()
endfunction()

# The best first.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(avx2 -mfma -mf16c -mavx2)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  instruction_set(avx512_vnni ${avx512} -mavx512vnni)
  instruction_set(avx512 ${avx512})
  instruction_set(avx_vnni ${avx2} -mavxvnni)
  instruction_set(avx2 ${avx2})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$" AND CMAKE_SYSTEM_NAME MATCHES "Linux|Darwin")
  instruction_set(neon_i8mm -march=armv8.2-a+dotprod+i8mm)
  instruction_set(neon_dotprod -march=armv8.2-a+dotprod)
endif()
if(NOT sets) # the install then goes on without the kernels
  message(FATAL_ERROR "The kernels are for x86-64, and for 64-bit Arm on Linux or macOS.")
endif()
file(CONFIGURE OUTPUT instruction_sets.inc CONTENT "${sets}")
target_include_directories(kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  find_package(nanobind CONFIG REQUIRED)
  # With nanobind's own library apart, one wheel serves every Python from 3.11 on.
  nanobind_add_module(_kernels BACKEND_MODULE nanobind_backend module.cpp)
  target_link_libraries(_kernels PRIVATE kernels)
  install(TARGETS _kernels LIBRARY DESTINATION crosshead)
else()
  # A test program with no Python in it, for sanitizers and emulators.
  add_executable(check tests/check.cpp tests/speeds.cpp tests/threads.cpp)
  target_link_libraries(check PRIVATE kernels)
  enable_testing()
  add_test(NAME check COMMAND check)
endif()
