cmake_minimum_required(VERSION 3.18)
project(hangdog LANGUAGES C)

set(CMAKE_C_STANDARD 11)
add_compile_options(-Wall -Wextra)

# On in our own builds. Off for an install, which a newer compiler's new warning must not break.
option(HANGDOG_WERROR "Treat warnings as errors" OFF)
if(HANGDOG_WERROR)
  add_compile_options(-Werror)
endif()

file(GLOB parts CONFIGURE_DEPENDS native/*/CMakeLists.txt)
foreach(part ${parts})
  get_filename_component(folder ${part} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
