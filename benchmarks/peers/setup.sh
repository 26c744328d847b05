#!/bin/sh
# Creates the peers' virtual environment in a directory: sh benchmarks/peers/setup.sh ~/peers
# LensKit and Cornac import torch. Its CPU build is enough, if your pip is set up to find one.
# SANSA needs SuiteSparse's headers: on Debian, the package libsuitesparse-dev.
set -eu
directory=${1:?specify a directory outside the checkout}
python3 -m venv "$directory"
"$directory/bin/pip" install --requirement "$(dirname "$0")/requirements.txt"
# myFM 0.4 imports pkg_resources, which later versions of setuptools lack. LensKit requires a later
# one, so pip warns here, but it runs with this one.
"$directory/bin/pip" install 'setuptools<80'
