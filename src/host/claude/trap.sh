\unset CURT_VERDICTS
__curt_tmp=${TMPDIR:-/tmp}
if ! \typeset -f curt >/dev/null 2>&1; then
if \command -v curt >/dev/null 2>&1; then __curt=curt; else __curt=%CURT%; fi
function curt {
  if [ "${1-}" = show ]; then TMPDIR=$__curt_tmp %DIRECTORIES%%CURT% "$@"; else \command "$__curt" "$@"; fi
}
fi
if %CONDITION% && ! \typeset -f __curt_note >/dev/null 2>&1; then
__curt_note() { __curt_status=$?; \return "$__curt_status"; }
__curt_copy() {
  [ "$__curt_status" = 0 ] || [ "${ZSH_SUBSHELL-0}" != 0 ] ||
    TMPDIR=$__curt_tmp %DIRECTORIES%%CURT% finish "$__curt_status" "${BASH_EXECUTION_STRING-${ZSH_EXECUTION_STRING-}}" || :
}
__curt_earlier() { __curt_trap=${3-}; }
__curt_trap=
case ${ZSH_VERSION:+zsh}${BASH_VERSION-} in
zsh*)
  __curt_exit() { { __curt_note || :; __curt_copy; } 2>/dev/null; }
  zshexit_functions+=(__curt_exit) ;;
[1-3].* | 4.[01].*)
  __curt_file=$(\command mktemp "$__curt_tmp/curt-XXXXXX") && \trap -p EXIT >|"$__curt_file" &&
    \eval "__curt_earlier $(<"$__curt_file")" || __curt_trap=-
  \command rm -f -- "$__curt_file" ;;
*)
  \trap -p EXIT >&- || \eval "__curt_earlier $(\trap -p EXIT)" ;;
esac 2>/dev/null
[ -n "${ZSH_VERSION-}" ] || [ "$__curt_trap" = - ] || \trap "{ __curt_note && :; } 2>/dev/null
$__curt_trap
{ __curt_copy; } 2>/dev/null" EXIT
fi
