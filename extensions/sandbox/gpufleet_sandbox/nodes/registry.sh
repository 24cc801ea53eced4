#!/usr/bin/env bash
# Run as root on the jump host of full nodes: starts a registry with small images made of this node's own programs.
# 10.77.1.1:5000 has tools and no-bash. 10.77.1.1:5001 has tools too, for the user "team" with the password "hunter2!".
set -euo pipefail
apt-get update >/dev/null
DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet docker-registry >/dev/null
systemctl disable --now docker-registry

mkdir -p /srv/registry /tmp/image/{usr/{bin,lib,lib64},etc,tmp,root,opt}
cd /tmp/image
ln -s usr/bin usr/lib usr/lib64 .
programs="bash sh cat chown date df env find grep id ls mkdir mv rev rm sed setsid sleep ssh touch true uname awk tr wc"
for program in $programs; do cp --dereference "$(command -v "/usr/bin/$program")" usr/bin/; done
# PyTorch brings its libraries, all but those of C and C++.
{ ldd usr/bin/* | grep -o '/[^ :]*\.so[^ ]*'; ls /lib/*-linux-gnu/lib{dl,gcc_s,m,pthread,rt,stdc++,util,z}.so.?; } | sort -u |
    while read -r library; do install -D "$library" "usr${library#/usr}"; done
grep '^root:' /etc/passwd >etc/passwd
printf 'case $- in *i*) ;; *) return;; esac\nFROM_BASHRC=yes\n' >root/.bashrc

serve() {
    printf 'version: 0.1\nstorage: {filesystem: {rootdirectory: /srv/registry}}\nhttp: {addr: ":%s"}\n%s\n' "$1" "$2" >"/srv/$1.yml"
    systemd-run --quiet --setenv=OTEL_TRACES_EXPORTER=none docker-registry serve "/srv/$1.yml"
    until (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; do sleep 0.1; done
}
echo 'team:$2b$04$FbWAo8nctJoWozrVgju6duKU.jhVunTdExLBHPXuGgZzEdQ3WEkX.' >/srv/users
serve 5000 ""
serve 5001 "auth: {htpasswd: {realm: sandbox, path: /srv/users}}"

push() {
    tar --create "${@:2}" . | docker import --change 'ENV PATH=/opt/bin:/srv/torch/bin:/usr/bin' \
        --change 'ENTRYPOINT ["/never/called"]' - "10.77.1.1:5000/$1"
    docker push --quiet "10.77.1.1:5000/$1"
}
push tools
push no-bash --exclude=bash
