#!/bin/sh
# PID 1 of a full node, in fresh namespaces: builds the root file system and becomes systemd.
set -eu
image=$1 disk=$2 address=$3 name=$4 torch=$5 dropped=$6
shift 6 # The rest are disks, as LOOP_DEVICE:MAJOR:MINOR:PATH.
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
mkdir "$root/dev/net"
mknod -m 666 "$root/dev/net/tun" c 10 200 || true
mknod -m 666 "$root/dev/fuse" c 10 229 || true
# Device files for the rented accelerators, which lead to /dev/null.
while read -r device; do
    mkdir -p "$(dirname "$root/dev/$device")"
    mknod -m 666 "$root/dev/$device" c 1 3 || true
done <"$root/etc/sandbox-devices"

# sysfs takes no new entries, so /sys/class becomes a folder of links: to the real classes, and to the made-up ones.
if [ -d "$root/etc/sandbox-classes" ]; then
    mkdir "$root/run/sysfs"
    mount -t sysfs -o ro sysfs "$root/run/sysfs"
    mount -t tmpfs -o mode=755 tmpfs "$root/sys/class"
    for class in "$root"/run/sysfs/class/* "$root"/etc/sandbox-classes/*; do
        ln -sfn "${class#"$root"}" "$root/sys/class/${class##*/}"
    done
fi

for attachment; do
    echo "$attachment" | {
        IFS=: read -r device major minor path
        mknod -m 660 "$root$device" b "$major" "$minor"
        mkdir -p "$root${path%/*}"
        ln -s "$device" "$root$path"
        # In place of udev, which nodes lack.
        if uuid=$(blkid --probe --match-tag UUID --output value "$device") && [ -n "$uuid" ]; then
            mkdir -p "$root/dev/disk/by-uuid"
            ln -sf "$device" "$root/dev/disk/by-uuid/$uuid"
        fi
    }
done
[ ! -d "$torch" ] || mount --bind -o ro "$torch" "$root/srv/torch"

cd "$root"
mkdir -p .host
pivot_root . .host
hash -r
umount -l /.host
rmdir /.host
# As systemd does outside containers, so that services see mounts come and go. The host's are out of reach by now.
mount --make-rshared /
exec env -i container=other /usr/bin/setpriv --bounding-set="$dropped" /lib/systemd/systemd </dev/null >/dev/null 2>&1
