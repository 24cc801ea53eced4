#!/bin/sh
# Makes Debian 13 behave as Ubuntu's cloud images do. It follows common.sh, in the same shell.

install_now cloud-init ufw needrestart unattended-upgrades docker.io crun docker-cli

# cloud-init gets its data from the disk, and so asks no metadata address.
cat >/etc/cloud/cloud.cfg.d/90-sandbox.cfg <<'END'
datasource_list: [NoCloud]
network: {config: disabled}
preserve_hostname: true
users: []
disable_root: false
ssh_deletekeys: false
ssh_genkeytypes: [ed25519]
cloud_init_modules: [bootcmd, write_files, update_etc_hosts]
cloud_config_modules: [runcmd]
cloud_final_modules: [scripts_user]
END

# Ubuntu upgrades itself daily, and since 24.04 it then restarts services without asking.
printf 'APT::Periodic::%s "1";\n' Update-Package-Lists Unattended-Upgrade >/etc/apt/apt.conf.d/20auto-upgrades
echo "\$nrconf{restart} = 'a';" >/etc/needrestart/conf.d/automatic.conf

# Docker starts when it is first used.
systemctl disable docker.service containerd.service unattended-upgrades.service
systemctl enable docker.socket

# For images that bring iptables rules. Unpacked, since Debian does not let it be installed beside ufw.
(cd /tmp && apt-get download netfilter-persistent iptables-persistent)
for package in /tmp/*.deb; do dpkg --extract "$package" / && rm "$package"; done
mkdir -p /etc/iptables /etc/systemd/system/netfilter-persistent.service.d
printf '[Unit]\nConditionPathExists=/etc/iptables/rules.v4\n' \
    >/etc/systemd/system/netfilter-persistent.service.d/only-with-rules.conf
systemctl enable netfilter-persistent.service

add_login_user ubuntu
keep_for_later firewalld nftables python3-pip python3-venv docker-registry nfs-kernel-server
rm /usr/sbin/policy-rc.d
