#!/bin/bash
# Runs the suite of real pods, as root on Debian. All that it starts is confined to namespaces of its own.
set -euo pipefail
cd "$(dirname "$0")/../../.."

if [ "${1-}" != inside ]; then
  HIBANA_TEST_FOLDER=$(mktemp -d)
  export HIBANA_TEST_FOLDER
  trap 'rm -rf "$HIBANA_TEST_FOLDER"' EXIT
  # This needs the network, which the rest does not have.
  bun test/kubernetes/pods/prepare.ts
  unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc bash test/kubernetes/pods/run.sh inside "$@"
  exit
fi
shift

ip link set lo up
ip link add pods type bridge
ip address add 10.88.0.1/24 dev pods
ip link set pods up

# A kubelet rearranges cgroups and sets kernel parameters, and no namespace holds those.
for path in $(findmnt --list --noheadings --output TARGET --submounts /sys); do mount -o remount,bind,ro "$path"; done
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
for path in /run /var/lib /var/log; do mount -t tmpfs tmpfs $path; done
# It starts only if it sees these values, so it is shown files that hold them.
for wanted in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${wanted#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${wanted%=*}"
done
mount --make-rshared /

bun test --timeout 120000 ./test/kubernetes/pods/pods.suite.ts "$@"
