#!/bin/sh
# Installs what the sandbox lacks when run as root on Debian or Ubuntu. Anywhere else it changes nothing.
set -eu
[ "$(id -u)" = 0 ] && command -v apt-get >/dev/null || exit 0

missing=
need() { command -v "$1" >/dev/null || missing="$missing $2"; }
need ssh openssh-client
need ip iproute2
need pgrep procps
need rclone rclone
need git git
need curl curl
need debootstrap debootstrap
if [ "${1:-}" = tests ]; then
  need crontab cron
  need systemctl systemd
fi
[ "${1:-}" != bench ] || need rsync rsync
[ -e /usr/share/keyrings/debian-archive-keyring.gpg ] || missing="$missing debian-archive-keyring"
"${PYTHON:-python3}" -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"
[ -n "$missing" ] || exit 0

echo "Installing system packages:$missing"
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq || true
# shellcheck disable=SC2086
apt-get install -qq --yes --no-install-recommends $missing >/dev/null || echo "Could not install them; going on without."
