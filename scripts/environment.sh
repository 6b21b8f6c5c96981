# Sourced by the other scripts: enters the project's root, and defines `prepare` and `on_screen`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# What Qt and OpenGL need on Debian and Ubuntu, and a virtual screen.
SYSTEM_PACKAGES="xvfb xauth libgl1 libgl1-mesa-dri libglx-mesa0 libegl1 libdbus-1-3 libfontconfig1 libglib2.0-0
libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxcb-xinerama0 libxcb-image0
libxcb-render-util0 fonts-dejavu-core"

headless() { [ "$(uname)" = Linux ] && [ -z "${DISPLAY:-}${WAYLAND_DISPLAY:-}" ]; }

install_system_packages() {
  if ! command -v apt-get >/dev/null; then
    command -v xvfb-run >/dev/null && return
    echo "There is no screen. Install Xvfb (xvfb-run), Mesa and Qt's xcb libraries, then run this again." >&2
    exit 1
  fi
  local missing
  missing=$(apt-get --simulate --no-upgrade install $SYSTEM_PACKAGES 2>/dev/null | grep -c '^Inst ' || true)
  [ "$missing" = 0 ] && command -v xvfb-run >/dev/null && return
  if [ "$(id -u)" != 0 ]; then
    echo "There is no screen, and the libraries for a virtual one are missing. Install them with:" >&2
    echo "  sudo sh -c 'apt-get update && apt-get install -y" $SYSTEM_PACKAGES"'" >&2
    exit 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-upgrade $SYSTEM_PACKAGES
}

LEAST_PYTHON=$(cat .python-version)

is_new_enough() {
  "$1" -c "import sys; sys.exit(sys.version_info < (${LEAST_PYTHON/./, }))" 2>/dev/null
}

# The version in .python-version, for which every dependency has a build, or else a newer one.
find_python() {
  local python
  for python in ${PYTHON:-} "python$LEAST_PYTHON" $(compgen -c python3. | grep -Ex 'python3\.[0-9]+' | sort -uV) python3 python; do
    is_new_enough "$python" && echo "$python" && return
  done
  echo "Histolex needs Python $LEAST_PYTHON or later. Install it, or name it in PYTHON." >&2
  return 1
}

# prepare EXTRA: make .venv if it is absent or too old, install the package with that extra, and activate it.
prepare() {
  if headless; then install_system_packages; fi
  if ! is_new_enough .venv/bin/python && ! is_new_enough .venv/Scripts/python; then
    python=$(find_python)
    "$python" -m venv --clear .venv || { rm -rf .venv; exit 1; }
  fi
  PATH="$PWD/.venv/bin:$PWD/.venv/Scripts:$PATH"
  if ! cmp -s pyproject.toml ".venv/installed-$1"; then
    echo "Installing Histolex and its dependencies into .venv, which takes a few minutes the first time."
    python -m pip install --quiet --disable-pip-version-check --editable ".[$1]"
    cp pyproject.toml ".venv/installed-$1"
  fi
}

on_screen() {
  if headless; then xvfb-run --auto-servernum --server-args="-screen 0 1600x1000x24" "$@"; else "$@"; fi
}
