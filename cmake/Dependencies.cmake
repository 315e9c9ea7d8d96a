find_package(Threads REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(Boost 1.74 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
find_path(NANOFLANN_INCLUDE_DIR nanoflann.hpp REQUIRED)
find_library(METIS_LIBRARY metis REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED)

# Eigen's own threads would make its rounding depend on their number.
set_property(TARGET Eigen3::Eigen APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS
  EIGEN_DONT_PARALLELIZE)

# Static in programs, because the shared HDF5 loads a network stack of some thirty libraries at every
# start. Debian's static one cannot go into a shared library.
find_path(HDF5_SERIAL_INCLUDE_DIR H5Cpp.h PATH_SUFFIXES hdf5/serial REQUIRED)
find_library(HDF5_SERIAL_CXX NAMES libhdf5_serial_cpp.a hdf5_cpp NAMES_PER_DIR REQUIRED)
find_library(HDF5_SERIAL_C NAMES libhdf5_serial.a hdf5 NAMES_PER_DIR REQUIRED)
find_library(HDF5_SHARED_CXX NAMES hdf5_serial_cpp hdf5_cpp NAMES_PER_DIR REQUIRED)
find_library(HDF5_SHARED_C NAMES hdf5_serial hdf5 NAMES_PER_DIR REQUIRED)
find_library(SZIP_LIBRARY sz REQUIRED)
add_library(hdf5_serial INTERFACE)
target_include_directories(hdf5_serial SYSTEM INTERFACE ${HDF5_SERIAL_INCLUDE_DIR})
set(in_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
# zlib is named by its file: CMake would move its target before the static HDF5 that needs it.
target_link_libraries(hdf5_serial INTERFACE
  $<IF:${in_program},${HDF5_SERIAL_CXX},${HDF5_SHARED_CXX}>
  $<IF:${in_program},${HDF5_SERIAL_C},${HDF5_SHARED_C}> ${SZIP_LIBRARY} ${ZLIB_LIBRARIES}
  ${CMAKE_DL_LIBS})

find_package(ITK 5 REQUIRED COMPONENTS
  ITKIOMeta ITKIOMRC ITKIONIFTI ITKIONRRD ITKIOPNG)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)

# By hand, because Debian's configuration of GDCM asks for VTK's and Python's too. conda-forge has its
# headers only in the copy that comes with ITK.
find_path(GDCM_HEADERS gdcmImageReader.h HINTS ${ITK_INCLUDE_DIRS} PATH_SUFFIXES gdcm-3.0 REQUIRED)
add_library(dicom INTERFACE)
target_include_directories(dicom SYSTEM INTERFACE ${GDCM_HEADERS})
foreach(part MSFF DSED Common)
  find_library(GDCM_${part} REQUIRED
    NAMES libitkgdcm${part}-${ITK_VERSION_MAJOR}.${ITK_VERSION_MINOR}.so.1 gdcm${part})
  target_link_libraries(dicom INTERFACE ${GDCM_${part}})
endforeach()

# For the report. Debian and conda-forge each have it with Plotly's Python package.
set(in_environment lib/python3*/site-packages/plotly/package_data)
file(GLOB plotly_folders $ENV{PREFIX}/${in_environment} $ENV{CONDA_PREFIX}/${in_environment})
find_file(VOXFIT_PLOTLY NAMES plotly.min.js plotly.js PATHS ${plotly_folders} /usr/share/python3-plotly
          REQUIRED DOC "Plotly's bundle, version 2")
find_program(VOXFIT_ESBUILD esbuild REQUIRED)

if(VOXFIT_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 2.10 REQUIRED CONFIG)
endif()
