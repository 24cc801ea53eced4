#!/bin/sh
# Runs once inside the fresh image and makes it look like a cloud's, with packages from a local folder.
set -eu

apt-get update
# For nodes whose image brings a firewall. Without saved rules it does nothing.
# The build shares the host's network, so the package must neither save nor load any rules now.
printf 'iptables-persistent iptables-persistent/autosave_v%s boolean false\n' 4 6 | debconf-set-selections
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends iptables-persistent
rm /usr/sbin/policy-rc.d
mkdir -p /etc/systemd/system/netfilter-persistent.service.d
printf '[Unit]\nConditionPathExists=/etc/iptables/rules.v4\n' \
    >/etc/systemd/system/netfilter-persistent.service.d/only-with-rules.conf

# What roles and tests install on a node. Nodes have no route out, so these wait in a folder.
mkdir -p /srv/debs/partial
apt-get install --yes --download-only --no-install-recommends -o Dir::Cache::Archives=/srv/debs \
    firewalld nftables python3-pip python3-venv rsync curl iputils-ping \
    munge slurmctld slurmd slurm-client wireguard-go wireguard-tools mdadm nfs-common xfsprogs
(cd /srv/debs && rm -rf partial lock && apt-ftparchive packages . >Packages)
echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/throw-away-disk
rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

mkdir -p /etc/uv /srv/torch
printf '[global]\nno-index = true\nfind-links = /srv/wheels\n' >/etc/pip.conf
printf 'no-index = true\nfind-links = ["/srv/wheels"]\npython-downloads = "never"\n' >/etc/uv/uv.toml

useradd --create-home --uid 1000 --shell /bin/bash --password '*' ubuntu
echo 'ubuntu ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ubuntu
echo 'AuthorizedKeysFile .ssh/authorized_keys /etc/ssh/cloud-keys/%u' >/etc/ssh/sshd_config.d/cloud-keys.conf
rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id
: >/etc/machine-id
: >/etc/resolv.conf

# These would act on the shared kernel or wake up for nothing.
systemctl mask systemd-binfmt.service proc-sys-fs-binfmt_misc.automount systemd-sysctl.service \
    systemd-modules-load.service systemd-pstore.service getty.target console-getty.service timers.target \
    sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount dev-hugepages.mount \
    sys-fs-fuse-connections.mount systemd-random-seed.service \
    systemd-udevd.service systemd-udev-trigger.service e2scrub_reap.service
