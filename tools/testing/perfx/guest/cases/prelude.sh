# shellcheck shell=sh
# SPDX-License-Identifier: GPL-2.0

# fields LIST OPTION...: those fields of what `perfx stat -x, OPTION...` prints
fields() {
	list=$1
	shift
	perfx stat -x, "$@" 2>&1 >/dev/null | grep -v '^#' | cut -d, -f"$list"
}

# irq HANDLER: its IRQ's number
irq() {
	awk -v name="$1" '$NF == name { print $1 + 0 }' /proc/interrupts
}

# interrupts HANDLER: how many there have been, on all CPUs
interrupts() {
	tr , '\n' <"/sys/kernel/irq/$(irq "$1")/per_cpu_count" | awk '{ n += $1 } END { print n }'
}

# between LEAST MOST: say whether each number on stdin is
between() {
	awk -v least="$1" -v most="$2" '{ print ($1 >= least && $1 <= most ? "within" : "outside: " $0) }'
}

# as_nobody 'COMMAND'
as_nobody() {
	su nobody -c "PATH=$PATH; $1"
}

# rows KEYS [OPTION]...: perf.data's rows as "samples,key...", the most samples first
rows() {
	keys=$1
	shift
	perfx report --no-children -g none -F "sample,$keys" -s "$keys" -t , "$@" |
		grep -v -e '^#' -e '^$' | tr -d ' '
}

# watch KIND: record physgen's writes to its word in that kind of memory, and describe them
watch() {
	read -r _ virtual physical <<-END
		$(physgen "$1")
	END
	# arm64 has no watchpoints on kernel addresses for a task.
	perfx record -q -a -e "mem:$virtual/8:w" --phys-addr physgen "$1" 5 >/dev/null
	perfx script -F phys_addr | while read -r sampled; do
		case $((0x$sampled)) in
		0) echo "$1 unresolved" ;;
		$((physical))) echo "$1 right" ;;
		*) echo "$1 wrong" ;;
		esac
	done | uniq -c
}

# with_spe [ARGUMENT]...: `spereplay add`, whose PMUs last until the case ends
with_spe() {
	trap 'rmmod arm_spe_replay && insmod /lib/modules/arm_spe_replay.ko' EXIT
	spereplay add "$@" >/dev/null
}

# usual SOURCE OPTION...: its instructions in one call of `irqgen OPTION...`. A run is now and then
# longer by the way into the timer's interrupt, or differs in the scheduler's path to wake a task.
usual() {
	source=$1
	shift
	for _ in $(seq 21); do
		fields 1 -I "$source" -e instructions irqgen "$@"
	done | sort | uniq -c | sort -n | awk 'END { print $2 }'
}
