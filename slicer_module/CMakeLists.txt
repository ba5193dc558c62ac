cmake_minimum_required(VERSION 3.20)

project(GPWarp)

get_filename_component(GPWARP_ROOT "${CMAKE_CURRENT_SOURCE_DIR}" DIRECTORY)

# The extensions catalog needs web addresses. Give the published repository's with -D.
set(GPWARP_FILES_URL "file://${GPWARP_ROOT}" CACHE STRING "Address of the repository's files")

set(EXTENSION_HOMEPAGE "${GPWARP_FILES_URL}/docs/slicer.md")
set(EXTENSION_CONTRIBUTORS "The gpwarp developers")
set(EXTENSION_DESCRIPTION
  "Landmark registration with a live warp, outlier rejection and an uncertainty map.")
set(EXTENSION_ICONURL "${GPWARP_FILES_URL}/slicer_module/GPWarp/Resources/Icons/GPWarp.png")
set(EXTENSION_SCREENSHOTURLS "${GPWARP_FILES_URL}/docs/pictures/slicer-outlier.jpg")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${GPWARP_ROOT}/LICENSE")
set(EXTENSION_README_FILE "${GPWARP_ROOT}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(GPWarp)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
