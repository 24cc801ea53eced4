#!/bin/sh
# Makes Debian 12 behave as Oracle Linux 9 does. It follows common.sh, in the same shell.

install_now firewalld nftables iptables dnf rpm createrepo-c
add_login_user opc
keep_for_later
# As on EL, installing a package starts no service: policy-rc.d stays.

hidden=/usr/libexec/sandbox
mkdir -p $hidden /srv/rpms /etc/yum.repos.d /etc/dnf

# On a machine that boots over iSCSI, a reload can cut off the root disk. Here it leaves a trace, and fails.
mv /usr/bin/firewall-cmd $hidden/
cat >/usr/bin/firewall-cmd <<END
#!/bin/sh
case " \$* " in *" --reload "* | *" --complete-reload "*)
    touch /var/log/firewalld-was-reloaded
    echo "The reload has cut off the boot volume." >&2
    exit 1 ;;
esac
exec $hidden/firewall-cmd "\$@"
END
chmod +x /usr/bin/firewall-cmd

# Each RPM is empty and has EL's name. Its script brings in the programs: package REPOSITORY NAME SCRIPT [REQUIRES].
package() {
    cat >/tmp/package.spec <<END
Name: $2
Version: 1
Release: 1.el9
Summary: $2
License: None
BuildArch: noarch
${4:+$4}
%description
%files
%post
$3
END
    rpmbuild --quiet -bb --define "_rpmdir /srv/rpms/$1" --define "_topdir /tmp/rpmbuild" /tmp/package.spec
}
from_debian() { echo "DEBIAN_FRONTEND=noninteractive PATH=/usr/sbin:/usr/bin $hidden/apt-get install -qq $*"; }
repository() { printf '[%s]\\nname=%s\\nbaseurl=file:///srv/rpms/%s\\ngpgcheck=0\\nenabled=%s\\n' "$1" "$1" "$1" "$2"; }

package ol9_baseos_latest bash true "Provides: /bin/sh"
for name in munge mdadm xfsprogs rsync curl podman fuse3; do package ol9_baseos_latest $name "$(from_debian $name)"; done
package ol9_baseos_latest nfs-utils "$(from_debian nfs-common)"
package ol9_baseos_latest wireguard-tools "$(from_debian wireguard-tools wireguard-go)"
package ol9_baseos_latest python3-pip "/usr/bin/python3 -m ensurepip"
package ol9_baseos_latest oracle-epel-release-el9 \
    "printf '$(repository ol9_developer_EPEL 0)' >/etc/yum.repos.d/oracle-epel-ol9.repo"
package ol9_codeready_builder libaec true
package ol9_developer_EPEL rclone "$(from_debian rclone)"
package ol9_developer_EPEL fuse-sshfs "$(from_debian sshfs)"
package ol9_developer_EPEL slurm "$(from_debian slurm-client)" "Requires: munge libaec"
package ol9_developer_EPEL slurm-slurmd "$(from_debian slurmd)" "Requires: slurm"
package ol9_developer_EPEL slurm-slurmctld "$(from_debian slurmctld)" "Requires: slurm"
for folder in /srv/rpms/*; do createrepo_c --quiet "$folder"; done
rm -r /tmp/package.spec /tmp/rpmbuild
# shellcheck disable=SC2059
printf "$(repository ol9_baseos_latest 1)$(repository ol9_codeready_builder 0)" >/etc/yum.repos.d/oracle-linux-ol9.repo

apt-get update
mv /usr/bin/apt-get /usr/bin/apt $hidden/
rm -r /etc/apt/apt.conf.d/*

rm /etc/os-release /etc/debian_version
printf 'NAME="Oracle Linux Server"\nID="ol"\nID_LIKE="fedora"\nVERSION_ID="9.6"\n' >/etc/os-release
mkdir -p /etc/dnf/vars /etc/rpm
echo 9 >/etc/dnf/vars/releasever
echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros
echo PRESERVE_HOSTINFO=0 >/etc/oci-hostname.conf
dnf install --assumeyes --quiet bash

# dnf and firewalld keep Debian's Python, where neither Ansible nor uv looks. Everybody else gets 3.9.
mv /usr/bin/python3.11 /usr/libexec/system-python
grep -lIr '^#! */usr/bin/python3' /usr/bin /usr/sbin $hidden |
    xargs sed -i '1s|/usr/bin/python3[.0-9]*|/usr/libexec/system-python|'
ln -sf /opt/python3.9/bin/python3.9 /usr/bin/python3.9
ln -sf python3.9 /usr/bin/python3
