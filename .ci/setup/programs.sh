# ROCm 2.7 needs the first two and does not say so. The guide's examples need the others.
apt_install libpci3 libnuma1 python3 python3-pip g++
