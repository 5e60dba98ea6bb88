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

# column NAME HANDLER: that column of irqtop's CSV on stdin, in the hard handler's rows
column() {
	awk -F, -v name="$1" -v handler="$2" 'NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i }
		$at["name"] == handler && $at["kind"] == "irq" { print $at[name] }'
}

# own_ipis ARGUMENT...: how many IPIs `perfx ARGUMENT...` sends from CPU 0 to CPU 1 in 0.6 s in the
# middle of its run. What it prints is in the file "output". The IPIs of an interrupt that came while
# perfx ran are not its own: a tick that finds any task running may wake an idle CPU to balance loads.
own_ipis() {
	tracing=/sys/kernel/tracing
	echo 0 >$tracing/tracing_on
	echo >$tracing/trace
	echo 1 >$tracing/events/ipi/ipi_raise/enable
	taskset 1 perfx "$@" \
		sh -c "echo 1 >$tracing/tracing_on; sleep 0.6; echo 0 >$tracing/tracing_on" >output 2>/dev/null
	echo 0 >$tracing/events/ipi/ipi_raise/enable
	# The third flag is a dot in a task's own context.
	grep -c 'perfx-.*] ..\..* target_mask=[0,]*[23] ' $tracing/trace
	echo 1 >$tracing/tracing_on
}

# every_way 'OPTION...' COMMAND...: irqgen's instructions for a call during the command, as stat and
# irqtop give them with those options: alone, and inside and outside of each other
every_way() {
	options=$1
	shift
	stat="fields 12 $options -I irqgen"
	top="perfx irqtop $options -d 100 --format csv"
	$stat -e instructions "$@"
	$stat -e cpu-clock,cycles,instructions "$@" | tail -1
	$top "$@" 2>/dev/null | column instructions_per_call irqgen
	# shellcheck disable=SC2086 # the options are split on purpose
	$top perfx stat $options -x, -o inner -I irqgen -e instructions "$@" 2>/dev/null |
		column instructions_per_call irqgen
	tail -1 inner | cut -d, -f12
	# shellcheck disable=SC2086
	$stat -e instructions $top "$@" | tail -1
}
