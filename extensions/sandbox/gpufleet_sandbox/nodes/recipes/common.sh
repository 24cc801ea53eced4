#!/bin/sh
# Runs once inside a fresh image, before its own recipe, and makes it look like a cloud's.
set -eu
export DEBIAN_FRONTEND=noninteractive

# The build shares the host's network, so no package may start a service or load a firewall now.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/throw-away-disk
apt-get update

install_now() { apt-get install --yes --no-install-recommends "$@"; }

# Nodes have no route out, so what roles and tests install waits in a folder.
keep_for_later() {
    mkdir -p /srv/debs/partial
    apt-get install --yes --download-only --no-install-recommends -o Dir::Cache::Archives=/srv/debs \
        munge slurmctld slurmd slurm-client wireguard-go wireguard-tools mdadm nfs-common xfsprogs \
        rsync curl iputils-ping rclone fuse3 sshfs podman "$@"
    (cd /srv/debs && rm -rf partial lock && apt-ftparchive packages . >Packages)
    echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
    rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
}

add_login_user() {
    useradd --create-home --uid 1000 --shell /bin/bash --password '*' "$1"
    echo "$1 ALL=(ALL) NOPASSWD: ALL" >"/etc/sudoers.d/$1"
}

mkdir -p /etc/uv /srv/torch
printf '[global]\nno-index = true\nfind-links = /srv/wheels\n' >/etc/pip.conf
printf 'no-index = true\nfind-links = ["/srv/wheels"]\npython-downloads-json-url = "/srv/pythons/index.json"\n' \
    >/etc/uv/uv.toml

# Containers cannot have an overlay on an overlay, a bridge without /proc/sys, or limits without cgroup controllers.
# The jump host is the place for a registry.
mkdir -p /etc/docker /etc/containers/registries.conf.d
cat >/etc/docker/daemon.json <<'END'
{"storage-driver": "vfs", "bridge": "none", "iptables": false, "ip6tables": false, "ip-forward": false,
 "insecure-registries": ["10.77.0.0/16"]}
END
printf '[storage]\ndriver = "vfs"\nrunroot = "/run/containers"\ngraphroot = "/var/lib/containers/storage"\n' \
    >/etc/containers/storage.conf
printf '[containers]\ncgroups = "disabled"\n[engine]\ncgroup_manager = "cgroupfs"\n' >/etc/containers/containers.conf
printf '[[registry]]\nlocation = "10.77.1.1:%s"\ninsecure = true\n' 5000 5001 >/etc/containers/registries.conf.d/jump-host.conf

rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id

# These would act on the shared kernel or wake up for nothing.
systemctl mask systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-sysctl.service \
    systemd-modules-load.service systemd-pstore.service getty.target console-getty.service timers.target \
    sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount dev-hugepages.mount \
    sys-fs-fuse-connections.mount systemd-random-seed.service tmp.mount \
    systemd-udevd.service systemd-udev-trigger.service e2scrub_reap.service
