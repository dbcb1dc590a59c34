# The test frameworks that `suite` steers. CTest is part of CMake.
apt_install python3-pytest libgtest-dev cmake
