file(GLOB_RECURSE scripts RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS "*.py")

slicerMacroBuildScriptedModule(
  NAME GPWarp
  SCRIPTS ${scripts}
  RESOURCES Resources/Icons/GPWarp.png
  WITH_GENERIC_TESTS
  )

# The macro cannot reach above this folder, but it installs all that is in its destination.
set(library "${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/itk_transforms")
add_custom_target(CopyGPWarpLibrary ALL
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${GPWarp_SOURCE_DIR}/itk_transforms" "${library}"
  COMMAND "${CMAKE_COMMAND}" -E copy_directory "${GPWarp_SOURCE_DIR}/data" "${library}/data"
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT GPWarp.py)
endif()
