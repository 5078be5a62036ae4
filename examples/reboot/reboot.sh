#!/bin/sh
# Reboot a server, and return only once its old services are gone.
#
#   lbctl roll POOL -- ./reboot.sh {address}
set -eu

host=${1:?usage: reboot.sh [USER@]HOST}
deadline=$(($(date +%s) + ${REBOOT_TIMEOUT:-600}))

remote() {
    ssh -n -o BatchMode=yes -o ConnectTimeout=5 -o ServerAliveInterval=5 -- "$host" "$@"
}

boot_id() {
    remote cat /proc/sys/kernel/random/boot_id
}

before=$(boot_id)

# ssh exits with 255 when the reboot cuts its connection.
remote sudo -n systemctl reboot || [ $? -eq 255 ]

# sshd may stop long before the service does, so silence proves nothing. A new boot id does.
until now=$(boot_id 2>/dev/null) && [ "$now" != "$before" ]; do
    if [ "$(date +%s)" -ge "$deadline" ]; then
        echo "$host did not come back from its reboot in time." >&2
        exit 1
    fi
    sleep 1
done
