# find_package(Rankle) gives Rankle::rankle, and Rankle::fortran where that language is enabled.

get_filename_component(_rankle_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET Rankle::rankle)
  add_library(Rankle::rankle SHARED IMPORTED)
  set_target_properties(Rankle::rankle PROPERTIES
    IMPORTED_LOCATION "${_rankle_prefix}/lib/librankle.so.1"
    IMPORTED_SONAME "librankle.so.1"
    INTERFACE_INCLUDE_DIRECTORIES "${_rankle_prefix}/include")
endif()

# Only the compiler that made a module can read it, so the project compiles its own.
if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET Rankle::fortran)
  add_library(rankle_fortran STATIC EXCLUDE_FROM_ALL "${_rankle_prefix}/include/rankle.f90")
  set_target_properties(rankle_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${CMAKE_BINARY_DIR}/rankle-modules"
    POSITION_INDEPENDENT_CODE ON)
  # The module needs the extension `sizeof`, whatever standard the project asks for.
  if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
    target_compile_options(rankle_fortran PRIVATE -std=gnu)
  endif()
  target_include_directories(rankle_fortran INTERFACE
    "$<BUILD_INTERFACE:${CMAKE_BINARY_DIR}/rankle-modules>")
  target_link_libraries(rankle_fortran PUBLIC Rankle::rankle)
  add_library(Rankle::fortran ALIAS rankle_fortran)
endif()

unset(_rankle_prefix)
