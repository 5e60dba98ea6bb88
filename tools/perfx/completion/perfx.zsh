#compdef perfx
# SPDX-License-Identifier: GPL-2.0
# Completion for zsh. perfx itself knows its options and their values.

local -a lines described
local line meaning
lines=("${(@f)$(${(Q)~words[1]} complete "${(@Q)words[2,CURRENT-1]}" "$IPREFIX$PREFIX" 2>/dev/null)}")

case $lines[1] in
files | directories)
	compset -P '--[^=]#='
	if [[ $lines[1] == files ]]; then _files; else _directories; fi
	;;
command*)
	shift ${lines[1]#command } words
	(( CURRENT -= ${lines[1]#command } ))
	_normal
	;;
words)
	for line in $lines[2,-1]; do
		meaning=${line#*$'\t'}
		described+=("${${${line%%$'\t'*}//\\/\\\\}//:/\\:}${meaning:+:$meaning}")
	done
	_describe perfx described
	;;
esac
