#!/bin/sh
# PID 1 of a full node, in fresh namespaces: builds the root file system and becomes systemd.
set -eu
image=$1 disk=$2 address=$3 name=$4
root=$disk/root

echo namespaces-ready
read -r _ # The sandbox plugs in eth0 meanwhile.
ip link set lo up
ip address add "$address" dev eth0
ip link set eth0 up
echo "$name" >/proc/sys/kernel/hostname

mount -t overlay overlay -o "lowerdir=$image,upperdir=$disk/upper,workdir=$disk/work" "$root"
mount -t proc proc "$root/proc"
mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
mount -t sysfs -o ro sysfs "$root/sys"
mount -t cgroup2 cgroup2 "$root/sys/fs/cgroup"
mount -t tmpfs -o mode=755 tmpfs "$root/run"
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
for device in null zero full random urandom tty; do
    touch "$root/dev/$device"
    mount --bind "/dev/$device" "$root/dev/$device"
done
mkdir "$root/dev/pts" "$root/dev/shm"
mount -t devpts -o newinstance,ptmxmode=0666,mode=620,gid=5 devpts "$root/dev/pts"
mount -t tmpfs -o mode=1777 tmpfs "$root/dev/shm"
ln -s pts/ptmx "$root/dev/ptmx"

cd "$root"
mkdir -p .host
pivot_root . .host
hash -r
umount -l /.host
rmdir /.host
# The kernel is the host's, so keep the node away from its clock, modules and devices.
exec env -i container=other /usr/bin/setpriv --bounding-set=-sys_time,-sys_module,-sys_rawio,-mknod \
    /lib/systemd/systemd </dev/null >/dev/null 2>&1
