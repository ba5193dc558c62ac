# The Slicer extension. Its catalog builds the CMake project at the top of a repository.
cmake_minimum_required(VERSION 3.20)

project(GPWarp)

# The extensions catalog needs web addresses. Give the published repository's with -D.
set(GPWARP_FILES_URL "file://${GPWarp_SOURCE_DIR}" CACHE STRING "Address of the repository's files")

set(EXTENSION_HOMEPAGE "${GPWARP_FILES_URL}/docs/slicer.md")
set(EXTENSION_CONTRIBUTORS "The gpwarp developers")
set(EXTENSION_DESCRIPTION
  "Registers images and models with one button, says how sure it is, and takes correcting clicks.")
set(EXTENSION_ICONURL "${GPWARP_FILES_URL}/slicer_module/GPWarp/Resources/Icons/GPWarp.png")
set(EXTENSION_SCREENSHOTURLS "${GPWARP_FILES_URL}/docs/pictures/slicer-outlier.jpg")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${GPWarp_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${GPWarp_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(slicer_module/GPWarp)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
