# A conda package with the command, the Python package and the C++ library, with MPI and CUDA.
# docs/install.md has the command that builds it.
package:
  name: voxfit
  version: 0.1.0

source:
  path: ..

build:
  number: 0
  skip: not (linux and x86_64)
  script:
    env:
      # With the default, make, the build would use one core.
      CMAKE_GENERATOR: Ninja
      SKBUILD_BUILD_DIR: build
      SKBUILD_BUILD_TARGETS: voxfit;voxfit_python;voxfit_shared
      SKBUILD_CMAKE_DEFINE: VOXFIT_BUILT_IN_CODECS=OFF;CMAKE_INSTALL_LIBDIR=lib;CMAKE_REQUIRE_FIND_PACKAGE_MPI=ON
    content:
      - $PYTHON -m pip install --no-deps --no-build-isolation .
      - cmake --install build --prefix $PREFIX --strip

requirements:
  build:
    - gcc_linux-64 13.*
    - gxx_linux-64 13.*
    - sysroot_linux-64 2.28.*
    - cuda-nvcc 13.0.*
    - cuda-cudart-static 13.0.*
    - cmake >=3.25
    - esbuild
    - ninja
  host:
    - cli11
    - eigen 3.4.*
    - fmt
    - hdf5 * nompi*
    - isa-l
    - libaec
    - libboost-headers
    - libitk-devel
    - libpng
    - libtiff >=4.5
    - metis
    - nanoflann
    - nlohmann_json
    - openmpi
    - plotly 5.*
    - tomlplusplus
    - zlib
    - python 3.12.*
    - pip
    - pybind11
    - scikit-build-core >=0.10
  run:
    - libitk 5.4.*
    - tomlplusplus
    - numpy >=1.24
    - pandas >=1.5
    - tomlkit >=0.11
  # The runtime is linked statically, so a GPU needs only its driver.
  ignore_run_exports:
    by_name: [cuda-cudart, cuda-version]

tests:
  - script:
      - voxfit example slices bone
      - mpirun --allow-run-as-root --oversubscribe -n 2 voxfit fit bone/case.toml -o out
      - grep '"ranks"' out/result.json
      - python -c "import voxfit; assert voxfit.fit('bone/case.toml').converged"

about:
  summary: Finds elastic constants from a scan and measured displacements
  license: MIT
  license_file: LICENSE
