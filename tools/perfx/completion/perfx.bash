# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Completion for bash, with bash-completion. perfx itself knows its options and their values.

_perfx() {
	local cur words cword kind word lines
	_get_comp_words_by_ref -n =: cur words cword
	mapfile -t lines < <("${words[0]/#\~\//$HOME/}" complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
	kind=${lines[0]-}
	COMPREPLY=()

	case $kind in
	files | directories)
		[[ $cur == -*=* ]] && cur=${cur#*=}
		if [[ $kind == files ]]; then _filedir; else _filedir -d; fi
		;;
	command*)
		# Bash has split the line at = and : too, so count the words again as it does.
		local offset=0 start="${words[*]:0:${kind#command }}"
		start=${start// /}
		while [[ $start ]] && ((offset < COMP_CWORD)); do
			word=${COMP_WORDS[offset++]// /}
			start=${start:${#word}}
		done
		_command_offset "$offset"
		;;
	words)
		# It replaces only what follows the last of those.
		local kept=${cur%"${cur##*[=:]}"}
		for word in "${lines[@]:1}"; do
			word=${word%%$'\t'*}
			printf -v word %q "${word#"$kept"}"
			COMPREPLY+=("${word//\\,/,}")
		done
		;;
	esac
}

complete -F _perfx perfx
