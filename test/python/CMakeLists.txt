# The tests run on the package as pip installs it, from this build's libraries.

set(GEMCUT_TORCH_PYTHON ${PROJECT_SOURCE_DIR}/.cache/torch/bin/python CACHE FILEPATH
  "A Python with the packages of test/python/requirements.txt")
set(site ${CMAKE_CURRENT_BINARY_DIR}/site)

set(wheels ${CMAKE_CURRENT_BINARY_DIR}/wheels)

add_test(NAME python.wheel COMMAND ${PROJECT_SOURCE_DIR}/python/build-wheel
  ${GEMCUT_TORCH_PYTHON} ${PROJECT_BINARY_DIR} ${wheels})
add_test(NAME python.install COMMAND ${GEMCUT_TORCH_PYTHON} -m pip install --quiet
  --no-index --no-deps --upgrade --target ${site} --find-links ${wheels} gemcut)
set_tests_properties(python.wheel PROPERTIES FIXTURES_SETUP wheel)
set_tests_properties(python.install PROPERTIES
  FIXTURES_REQUIRED wheel FIXTURES_SETUP python)

# Each process spends seconds on importing PyTorch, so there are only two.
add_test(NAME python.package COMMAND ${GEMCUT_TORCH_PYTHON} -m pytest -q
  --ignore test/python/test_models.py --ignore test/python/test_exported.py
  --ignore test/python/test_pretrained.py WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME python.models COMMAND ${GEMCUT_TORCH_PYTHON} -m pytest -q
  test/python/test_models.py test/python/test_exported.py
  test/python/test_pretrained.py WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(python.package python.models PROPERTIES
  FIXTURES_REQUIRED python ENVIRONMENT
  "PYTHONPATH=${site};GEMCUT_BUILD=${PROJECT_BINARY_DIR};GEMCUT_LIBRARY_DIR=;OMP_NUM_THREADS=1")
